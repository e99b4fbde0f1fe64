import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Mode } from '#libs/session';
import { OPERATOR } from '../api-client.js';
import { useExpiringError } from '../hooks.js';
import type { SessionLog } from '../model/session-log.js';

export interface ModeSetting {
  /** Absent until the log has loaded. */
  mode?: Mode;
  error?: Error;
  changeMode: (mode: Mode) => void;
  /** Resolves once the changes so far are stored or have failed. */
  waitForChanges: () => Promise<void>;
}

/** The session's own mode setting. A change sends `/queue MODE`, and is displayed until the log has its outcome. */
export function useModeSetting(log: SessionLog): ModeSetting {
  const { session, state, defaults } = log;
  const [pending, setPending] = useState<{ mode: Mode; seq: number }>();
  // After an erasure, `pending.seq` refers to a log that no longer exists.
  useLayoutEffect(() => setPending(undefined), [log]);
  const [error, setError] = useExpiringError();
  // The arrow keys make several changes in quick succession, which must keep their order.
  const lastChange = useRef(Promise.resolve());

  function changeMode(mode: Mode): void {
    const change = { mode, seq: Infinity };
    setPending(change);
    lastChange.current = lastChange.current.then(async () => {
      const command = await session.send({ text: `/queue ${mode}`, sender: OPERATOR }).catch(setError);
      // `settings.changed` follows the command's own event.
      setPending((current) => (current === change ? { mode, seq: command ? command.seq + 1 : 0 } : current));
    });
  }

  return {
    mode: pending && state.seq < pending.seq ? pending.mode : (state.settings.mode ?? defaults?.mode),
    error,
    changeMode,
    waitForChanges: () => lastChange.current,
  };
}
