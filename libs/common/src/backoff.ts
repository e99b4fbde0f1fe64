export interface BackoffOptions {
  initialDelayMs: number;
  maxDelayMs: number;
}

/** The exponential delay after `failureCount` consecutive failures, counted from 1. */
export const getBackoffDelay = (failureCount: number, { initialDelayMs, maxDelayMs }: BackoffOptions): number =>
  Math.min(initialDelayMs * 2 ** (failureCount - 1), maxDelayMs);

/** Converts a `Retry-After` header, which holds seconds or an HTTP date, to milliseconds from now. */
export function parseRetryAfter(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const seconds = Number(header);
  const delayMs = Number.isNaN(seconds) ? Date.parse(header) - Date.now() : seconds * 1000;
  return Number.isNaN(delayMs) ? undefined : Math.max(0, Math.ceil(delayMs));
}
