import { useEffect, useReducer, useRef, useState, type Inputs } from 'preact/hooks';
import { getServerTime, isOutageError, waitForSuccessfulResponse } from './api-client.js';

export function useForceUpdate(): () => void {
  return useReducer<number, void>((renderCount) => renderCount + 1, 0)[1];
}

/** Returns `read()`, and renders again whenever `target` emits an event of `type`. */
export function useEventValue<Value>(target: EventTarget, type: string, read: () => Value): Value {
  const forceUpdate = useForceUpdate();
  useEffect(() => {
    const listener = (): void => forceUpdate();
    target.addEventListener(type, listener);
    return () => target.removeEventListener(type, listener);
  }, [target, type]);
  return read();
}

/** Runs `task`, and aborts it while the tab is hidden: all tabs share a browser's six connections per host. */
export function useTaskWhileVisible(task: (signal: AbortSignal) => Promise<void>, inputs: Inputs): void {
  const isHidden = useEventValue(document, 'visibilitychange', () => document.hidden);
  useEffect(() => {
    const abortController = new AbortController();
    if (!isHidden) void task(abortController.signal);
    return () => abortController.abort();
  }, [isHidden, ...inputs]);
}

/** Returns the server's time, and renders again every `intervalMs` while `isEnabled`. */
export function useNow(intervalMs: number, isEnabled = true): number {
  const forceUpdate = useForceUpdate();
  useEffect(() => {
    if (!isEnabled) return undefined;
    const timer = setInterval(() => forceUpdate(), intervalMs);
    return () => clearInterval(timer);
  }, [intervalMs, isEnabled]);
  return getServerTime();
}

export const sleep = (ms: number): Promise<void> => new Promise<void>((resolve) => setTimeout(resolve, ms));

interface PollResult<Value> {
  value?: Value;
  error?: Error;
}

/** Calls `load` again `intervalMs` after each result. A failed load sets `error` and keeps the last `value`. */
export function usePolling<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  intervalMs: number,
  inputs: Inputs,
): PollResult<Value> {
  const [pollResult, setPollResult] = useState<PollResult<Value>>({});
  useTaskWhileVisible(async (signal) => {
    while (!signal.aborted) {
      const result = await load(signal).then(
        (value) => ({ value, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (!signal.aborted) setPollResult((previous) => ({ ...previous, ...result }));
      await sleep(intervalMs);
    }
  }, inputs);
  return pollResult;
}

/** An error is displayed at least this long, so that it can be read. */
const MIN_ERROR_DISPLAY_MS = 3000;
const REJECTION_DISPLAY_MS = 10_000;

/** An outage's error is cleared once the server responds again, and any other after `REJECTION_DISPLAY_MS`. */
export function useExpiringError(): [Error | undefined, (error?: Error) => void] {
  const [error, setError] = useState<Error>();
  useEffect(() => {
    if (!error) return;
    const expiry = isOutageError(error)
      ? Promise.all([waitForSuccessfulResponse(), sleep(MIN_ERROR_DISPLAY_MS)])
      : sleep(REJECTION_DISPLAY_MS);
    void expiry.then(() => setError((current) => (current === error ? undefined : current)));
  }, [error]);
  return [error, setError];
}

export interface Action {
  isPending: boolean;
  error?: Error;
  /** Does nothing while an earlier call is pending. */
  runAction: (action: () => Promise<unknown>) => void;
}

/** Tracks whether an asynchronous user action is pending or has failed. */
export function useAction(): Action {
  const [error, setError] = useExpiringError();
  // A ref, because a second call may precede the next render.
  const isPendingRef = useRef(false);
  const forceUpdate = useForceUpdate();

  function setIsPending(isPending: boolean): void {
    isPendingRef.current = isPending;
    forceUpdate();
  }

  function runAction(action: () => Promise<unknown>): void {
    if (isPendingRef.current) return;
    setError(undefined);
    setIsPending(true);
    void action()
      .catch(setError)
      .finally(() => setIsPending(false));
  }

  return { isPending: isPendingRef.current, error, runAction };
}
