import { getBackoffDelay } from '#libs/common/backoff';
import { ProblemError, UnreachableError, type SteerqError } from './errors.js';

const BACKOFF_OPTIONS = { initialDelayMs: 100, maxDelayMs: 3_000 };
const RETRYABLE_STATUSES = [429, 502, 503, 504];

/** `queue-full` is not retried: the queue may stay full for as long as a run lasts. */
function isRetryable(error: unknown): error is SteerqError {
  if (!(error instanceof ProblemError)) return error instanceof UnreachableError;
  return RETRYABLE_STATUSES.includes(error.status) && error.problem.code !== 'queue-full';
}

export interface RetryPolicy {
  /** No attempt starts later than this after the first. */
  timeoutMs: number;
  signal?: AbortSignal;
  onRetry?: (error: SteerqError) => void;
}

/** Exponential backoff between the attempts of one call. */
export class Backoff {
  private readonly deadline: number;
  private failureCount = 0;

  constructor(private readonly policy: RetryPolicy) {
    this.deadline = performance.now() + policy.timeoutMs;
  }

  /** Resolves when the next attempt is due. Rethrows `error` if it is not retryable or the deadline would pass. */
  async waitForRetry(error: unknown): Promise<void> {
    this.policy.signal?.throwIfAborted();
    if (!isRetryable(error)) throw error;
    const retryAfterMs = (error instanceof ProblemError && error.retryAfterMs) || 0;
    // The jitter keeps clients that failed at the same time from retrying at the same time.
    const delayMs = retryAfterMs + getBackoffDelay(++this.failureCount, BACKOFF_OPTIONS) * (0.5 + Math.random() / 2);
    if (performance.now() + delayMs > this.deadline) throw error;
    this.policy.onRetry?.(error);
    await sleep(delayMs, this.policy.signal);
  }

  resetDelay(): void {
    this.failureCount = 0;
  }
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', onAbort);
      resolve();
    }, ms);
    signal?.addEventListener('abort', onAbort, { once: true });
  });
}
