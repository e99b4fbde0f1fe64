import { LoopDelay } from 'steerq/runtime';

/** `status` is undefined if the connection failed. `retryAfter` is the Retry-After header, in seconds. */
export function createDelay(cause, status, retryAfter) {
  const reason = status === 429 ? 'rate-limit' : 'model-unavailable';
  return new LoopDelay({ reason, retryAfterMs: 1000 * Number(retryAfter ?? 0), cause });
}
