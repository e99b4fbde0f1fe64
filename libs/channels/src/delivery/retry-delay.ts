import { getBackoffDelay } from '#libs/common/backoff';
import { DeliveryError } from '../errors.js';

const BACKOFF = { initialDelayMs: 500, maxDelayMs: 60_000 };
/** The largest share by which a backoff is shortened, so that deliveries that failed together are retried apart. */
const JITTER = 0.25;
const MAX_RETRY_AFTER_MS = 3_600_000;

/** The delay after `failureCount` failed attempts, of which the last threw `error`. */
export function getRetryDelayMs(failureCount: number, error: unknown, random = Math.random): number {
  const retryAfterMs = error instanceof DeliveryError ? error.retryAfterMs : undefined;
  if (retryAfterMs) return Math.min(retryAfterMs, MAX_RETRY_AFTER_MS);
  return Math.round(getBackoffDelay(failureCount, BACKOFF) * (1 - JITTER * random()));
}
