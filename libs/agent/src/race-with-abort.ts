import { addAbortListener } from 'node:events';

/** Rejects when `signal` aborts, without cancelling `work`, so that slow work does not delay `/stop`. */
export function raceWithAbort<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    void work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}
