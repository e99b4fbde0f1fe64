import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

let endOfTick: Promise<void> | undefined;

/** Resolves for all of its callers at once, after the event loop has processed its pending I/O. */
export function waitForEndOfTick(): Promise<void> {
  return (endOfTick ??= setImmediate().then(() => {
    endOfTick = undefined;
  }));
}

/** Resolves to true after `delayMs`, or to false as soon as `signal` aborts. */
export const sleepUnlessAborted = (delayMs: number, signal: AbortSignal): Promise<boolean> =>
  sleep(delayMs, true, { signal }).catch(() => false);

/** Runs `task` until `signal` aborts, with `intervalMs` before each run. Runs never overlap, and must not throw. */
export async function runPeriodically(intervalMs: number, signal: AbortSignal, task: () => unknown): Promise<void> {
  while (await sleepUnlessAborted(intervalMs, signal)) await task();
}

/** Waits for `promise`, but for at most `timeoutMs`. A timeout is not an error, and cancels nothing. */
export const waitAtMost = (timeoutMs: number, promise: Promise<unknown>): Promise<unknown> =>
  Promise.race([promise, sleep(timeoutMs, undefined, { ref: false })]);
