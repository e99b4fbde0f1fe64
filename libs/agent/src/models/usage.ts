import type { Usage } from '#libs/session';

const parseTokenCount = (value: unknown): number | undefined =>
  Number.isSafeInteger(value) && (value as number) > 0 ? (value as number) : undefined;

/** Keeps the token counts that are positive integers. Returns undefined if there are no input or output tokens. */
export function normalizeUsage(counts: { [Kind in keyof Usage]?: unknown }): Usage | undefined {
  const inputTokens = parseTokenCount(counts.inputTokens) ?? 0;
  const outputTokens = parseTokenCount(counts.outputTokens) ?? 0;
  if (inputTokens + outputTokens === 0) return undefined;
  const usage: Usage = { inputTokens, outputTokens };
  for (const field of ['cacheReadTokens', 'cacheWriteTokens', 'reasoningTokens'] as const) {
    const count = parseTokenCount(counts[field]);
    if (count) usage[field] = count;
  }
  return usage;
}
