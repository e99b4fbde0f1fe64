import { useMemo, useRef, useState } from 'preact/hooks';
import { client, createClient, isOutageError } from '../api-client.js';
import { sleep, useAction, useForceUpdate, usePolling, useTaskWhileVisible } from '../hooks.js';
import { SessionLog } from '../model/session-log.js';

const STALE_CHECK_INTERVAL_MS = 2000;
const RETRY_DELAY_MS = 500;

export interface FollowedLog {
  log: SessionLog;
  error?: Error;
  /** The session had events while the page was open, and now has none. */
  isErased: boolean;
  /** Does nothing while an earlier call is pending. */
  loadEarlierEvents: () => void;
}

/** Follows a session's log, and renders at most once per animation frame. The caller's `key` must not change. */
export function useSessionLog(key: string): FollowedLog {
  const [log, setLog] = useState(() => new SessionLog(client.session(key)));
  const firstLog = useRef(log).current;
  const forceUpdate = useForceUpdate();
  const [streamError, setStreamError] = useState<Error>();
  const earlierEventsLoad = useAction();
  const reloadLog = (): void => setLog(new SessionLog(log.session));
  const streamedSession = useMemo(
    () => createClient({ onRetry: setStreamError, onSuccess: () => setStreamError(undefined) }).session(key),
    [],
  );

  async function followLog(signal: AbortSignal): Promise<void> {
    let frameRequestId: number | undefined;
    const renderFrame = (): void => {
      frameRequestId = undefined;
      forceUpdate();
    };
    if (!log.defaults) await log.loadSnapshot(signal);
    if (log.isLoaded) forceUpdate();
    for await (const item of streamedSession.follow({ after: log.lastSeq, signal })) {
      if (item.type === 'delta') log.timeline.applyDelta(item);
      else if (item.seq === log.lastSeq + 1) log.appendEvent(item);
      else return reloadLog();
      if (log.isLoaded) frameRequestId ??= requestAnimationFrame(renderFrame);
    }
  }

  useTaskWhileVisible(
    async (signal) => {
      while (!signal.aborted) {
        try {
          return await followLog(signal);
        } catch (error) {
          if (signal.aborted) return;
          setStreamError(error as Error);
          if (!isOutageError(error)) return;
          await sleep(RETRY_DELAY_MS);
        }
      }
    },
    [log],
  );

  // It also detects an outage of Redis, during which the stream stays open.
  const staleCheck = usePolling(
    async (signal) => (await log.checkIsStale(signal)) && reloadLog(),
    STALE_CHECK_INTERVAL_MS,
    [log],
  );

  return {
    log,
    error: staleCheck.error ?? streamError ?? earlierEventsLoad.error,
    isErased: log !== firstLog && log.isLoaded && log.lastSeq === 0,
    loadEarlierEvents: () => earlierEventsLoad.runAction(() => log.loadEarlierEvents()),
  };
}
