import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { MODES, type Mode } from '#libs/session';
import { OPERATOR } from '../api-client.js';
import { useAction } from '../hooks.js';
import type { SessionLog } from '../model/session-log.js';
import { ActionButton } from '../ui/action-button.js';
import { ErrorAlert } from '../ui/notices.js';
import { StopDialog } from './stop-dialog.js';
import { useModeSetting } from './use-mode-setting.js';

const AS_OPERATOR = { sender: OPERATOR };

/** The mode, Pause or Resume, and Stop. */
export function SessionControls({ log }: { log: SessionLog }): VNode {
  const { session, state } = log;
  const { run, paused, waiting } = state;
  const modeSetting = useModeSetting(log);
  const pause = useAction();
  const stop = useAction();
  const [isConfirmingStop, setIsConfirmingStop] = useState(false);

  return (
    <>
      <span class="actions align-end">
        <select
          aria-label="Mode for later messages"
          title="Mode for later messages"
          value={modeSetting.mode}
          onChange={({ currentTarget }) => modeSetting.changeMode(currentTarget.value as Mode)}
        >
          {MODES.map((mode) => (
            <option key={mode} value={mode}>
              Mode: {mode}
            </option>
          ))}
        </select>
        <ActionButton
          class="pause-toggle"
          title={paused ? 'Give the session back to the agent' : 'Keep messages from the agent, and reply yourself'}
          action={pause}
          onAction={() => session[paused ? 'resume' : 'pause'](AS_OPERATOR)}
        >
          {paused ? 'Resume' : 'Pause'}
        </ActionButton>
        <ActionButton
          class="danger"
          title="Abort the run and cancel all that waits"
          disabled={!run && waiting.length === 0}
          action={stop}
          onAction={async () => (waiting.length > 0 ? setIsConfirmingStop(true) : session.stop(AS_OPERATOR))}
        >
          Stop
        </ActionButton>
      </span>
      <ErrorAlert error={stop.error ?? pause.error ?? modeSetting.error} />
      {isConfirmingStop && (
        <StopDialog
          state={state}
          onConfirm={() => session.stop(AS_OPERATOR)}
          onClose={() => setIsConfirmingStop(false)}
        />
      )}
    </>
  );
}
