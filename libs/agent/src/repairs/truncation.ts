// Ollama drops the start of a prompt that exceeds its context window, and reports only the tokens that it kept.
import { randomInt } from 'node:crypto';
import type { Usage } from '#libs/session';
import { createIncrementalReducer } from '../models/incremental-reducer.js';
import type { Model, Prompt } from '../models/model.js';

/** Tokenizers differ, so only a reported size below this fraction of the estimate is suspect. */
const TRUNCATION_RATIO = 0.7;
/** The minimum of `model.contextTokens`. */
const MIN_WINDOW_TOKENS = 1000;
const CHARS_PER_TOKEN = 4;
/** With its space, each is one token. */
const PROBE_WORDS = ['red', 'sun', 'map', 'dog', 'sea', 'box', 'car', 'key'];

// Characters, because an estimate from bytes is far too high for non-Latin scripts.
const countHistoryChars = createIncrementalReducer(
  0,
  (sum, entry) => sum + (entry.role === 'tool' ? entry.result : entry).text.length,
);

/** The prompt's estimated size in tokens, if `usage` reports far fewer, and enough to be a context window. */
export function findUnderreportedSize({ instructions = '', history }: Prompt, usage?: Usage): number | undefined {
  if (!usage) return undefined;
  const sentTokens = (instructions.length + countHistoryChars(history)) / CHARS_PER_TOKEN;
  return isTruncated(sentTokens, usage) ? sentTokens : undefined;
}

/** Sends `tokenCount` random words, which no cache holds. Resolves to the context window, if the model truncates them. */
export async function measureWindow(
  model: Model,
  tokenCount: number,
  signal: AbortSignal,
): Promise<number | undefined> {
  const words = Array.from({ length: tokenCount }, () => PROBE_WORDS[randomInt(PROBE_WORDS.length)]);
  const text = `${words.join(' ')}\nIgnore the words above, and answer with the one word "ready".`;
  const history = [{ role: 'user', text }] as const;
  const { usage } = await model.generateMessage({ history, tools: [], signal, onText: () => {} });
  return usage && isTruncated(tokenCount, usage) ? usage.inputTokens : undefined;
}

/** Some gateways do not include cached tokens in the input count. */
const isTruncated = (sentTokens: number, { inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }: Usage): boolean =>
  inputTokens >= MIN_WINDOW_TOKENS && inputTokens + cacheReadTokens + cacheWriteTokens < sentTokens * TRUNCATION_RATIO;
