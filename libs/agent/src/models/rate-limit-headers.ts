import { parseRetryAfter } from '#libs/common/backoff';
import type { ModelRequest } from './model.js';

export type ResponseHeaders = Record<string, string | string[] | undefined>;

const QUOTA_HEADERS: [remaining: string, reset: string][] = [
  // OpenAI, Groq and Azure
  ['x-ratelimit-remaining-requests', 'x-ratelimit-reset-requests'],
  ['x-ratelimit-remaining-tokens', 'x-ratelimit-reset-tokens'],
  // OpenRouter
  ['x-ratelimit-remaining', 'x-ratelimit-reset'],
  ...['requests', 'tokens', 'input-tokens', 'output-tokens'].map((quota): [string, string] => [
    `anthropic-ratelimit-${quota}-remaining`,
    `anthropic-ratelimit-${quota}-reset`,
  ]),
];
/** Azure may send no reset time. */
const DEFAULT_RESET_MS = 1000;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const MIN_EPOCH_SECONDS = 1e9;
const MIN_EPOCH_MS = 1e12;

export function reportExhaustedQuota(headers: ResponseHeaders, { onQuotaExhausted }: ModelRequest): void {
  const resetMs = getExhaustedResetMs(headers);
  if (resetMs === undefined) return;
  // A reset time is when the whole quota is back, and `Retry-After` is when enough of it is.
  const durationMs = getRequestedDelayMs(headers) ?? resetMs;
  if (durationMs > 0) onQuotaExhausted?.(durationMs);
}

/** How long the provider asks to wait: in a header, in Gemini's `retryDelay`, or by the reset time of a 429. */
export function getRetryAfterMs(status: number, headers: ResponseHeaders, body: string): number | undefined {
  const requestedMs = getRequestedDelayMs(headers) ?? parseResetMs(/retryDelay\W+([\d.]+s)/.exec(body)?.[1]);
  if (requestedMs !== undefined || status !== 429) return requestedMs;
  const resetTimesMs = QUOTA_HEADERS.flatMap(([, reset]) => parseResetMs(headers[reset]) || []);
  return getExhaustedResetMs(headers) ?? (resetTimesMs.length > 0 ? Math.min(...resetTimesMs) : undefined);
}

function getRequestedDelayMs(headers: ResponseHeaders): number | undefined {
  const delayMs = Number(headers['retry-after-ms']);
  return delayMs > 0 && delayMs < Infinity ? Math.ceil(delayMs) : parseRetryAfter(headers['retry-after']?.toString());
}

/** Runs for every response, so it parses nothing while quota remains. */
function getExhaustedResetMs(headers: ResponseHeaders): number | undefined {
  let resetMs: number | undefined;
  for (const [remaining, reset] of QUOTA_HEADERS)
    if (headers[remaining] === '0') resetMs = Math.max(resetMs ?? 0, parseResetMs(headers[reset]) ?? DEFAULT_RESET_MS);
  return resetMs;
}

/** Converts a duration such as `1m2.5s`, seconds, a Unix time or a date to milliseconds from now. */
function parseResetMs(value: ResponseHeaders[string]): number | undefined {
  if (typeof value !== 'string') return undefined;
  if (/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(value)) {
    const parts = value.matchAll(/([\d.]+)([a-z]+)/g);
    return Math.ceil(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MS[unit!]!, 0));
  }
  const number = Number(value);
  if (!(number >= MIN_EPOCH_SECONDS)) return parseRetryAfter(value);
  return Math.max(0, Math.ceil(number >= MIN_EPOCH_MS ? number : number * 1000) - Date.now());
}
