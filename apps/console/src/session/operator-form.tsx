import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { parseChatCommand } from '#libs/session';
import { OPERATOR } from '../api-client.js';
import { formatRoute } from '../format.js';
import { useEventValue } from '../hooks.js';
import { NO_OUTLET_TEXT } from '../model/descriptions.js';
import { Draft } from '../model/draft.js';
import type { Recipient } from '../model/recipients.js';
import type { SessionLog } from '../model/session-log.js';
import { isStopCommand } from '../model/stop-command.js';
import { Composer } from './composer.js';
import { StopDialog } from './stop-dialog.js';
import { useReadSeq } from './use-read-seq.js';
import { useRecipient } from './use-recipient.js';

const COMMAND_LIKE_PATTERN = /^\/[a-z]+(?=\s|$)/i;

/** Sends a message to the agent or, while the session is paused, a reply to a recipient that the operator chooses. */
export function OperatorForm({ log }: { log: SessionLog }): VNode {
  const { session, state } = log;
  const isPaused = state.paused !== undefined;
  const draft = Draft.getForSession(session.key);
  const text = useEventValue(draft, 'change', () => draft.text);
  const getReadSeq = useReadSeq(state);
  const [unconfirmedStop, setUnconfirmedStop] = useState<{ sendCommand: () => void }>();
  const { recipients, recipient, selectRecipient } = useRecipient(log);
  const isReply = isPaused && !parseChatCommand(text);
  const cancelsMessages = isStopCommand(text) && state.waiting.length > 0;
  // A command's notice on a customer's route would be delivered to that customer.
  const route = isPaused && !isReply ? undefined : recipient?.route;

  const sendText = (fields: { id: string; text: string }): Promise<unknown> =>
    isReply
      ? session.reply({ ...fields, sender: OPERATOR, route, upTo: getReadSeq(route) })
      : session.send({ ...fields, sender: OPERATOR, route: formatRoute(route) ? route : undefined });

  return (
    <>
      {(isPaused || recipients.length > 1) && (
        <label class="recipient">
          <small>{isPaused ? 'Reply to' : 'Route'}</small>
          <select value={recipient?.id ?? ''} onChange={({ currentTarget }) => selectRecipient(currentTarget.value)}>
            {!recipient && <option value="">Choose a recipient</option>}
            {recipients.map(({ id, label }) => (
              <option key={id} value={id}>
                {label}
              </option>
            ))}
          </select>
          {isReply && recipient?.isDeliverable === false && <small class="warning">{NO_OUTLET_TEXT}</small>}
          {!isPaused && recipient?.isDeliverable && <small class="warning">Its people get the agent's answer.</small>}
        </label>
      )}
      <Composer
        draft={draft}
        timeline={log.timeline}
        label={isPaused ? 'Reply as a person' : 'Message or /command'}
        submitLabel={isReply ? 'Reply' : 'Send'}
        target={JSON.stringify([isReply, route])}
        rejection={isReply ? findReplyProblem(text, recipient) : undefined}
        requestConfirmation={cancelsMessages ? (sendCommand) => setUnconfirmedStop({ sendCommand }) : undefined}
        onSend={sendText}
      />
      {unconfirmedStop && (
        <StopDialog
          state={state}
          onConfirm={async () => unconfirmedStop.sendCommand()}
          onClose={() => setUnconfirmedStop(undefined)}
        />
      )}
    </>
  );
}

function findReplyProblem(text: string, recipient?: Recipient): string | undefined {
  const [word] = COMMAND_LIKE_PATTERN.exec(text) ?? [];
  if (word) return `This is not a valid command. To send a reply that starts with ${word}, put a space before it.`;
  return recipient ? undefined : 'Choose who gets this reply.';
}
