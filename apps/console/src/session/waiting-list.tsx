import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { WaitingMessage } from '#libs/session';
import { formatAuthor } from '../format.js';
import { useAction, useNow } from '../hooks.js';
import { describeWaitReason } from '../model/descriptions.js';
import type { SessionLog } from '../model/session-log.js';
import { EmptyState, ErrorAlert, Tag } from '../ui/notices.js';
import { TextForm } from '../ui/text-form.js';
import { EntryList, ListEntry } from './entry-list.js';

interface MessageProps {
  log: SessionLog;
  message: WaitingMessage;
}

export function WaitingList({ log }: { log: SessionLog }): VNode {
  const { waiting } = log.state;
  // A copy, so that the form stays open after the message leaves the queue and can show the server's error.
  const [editedMessage, setEditedMessage] = useState<WaitingMessage>();
  const hasEditedMessageLeft = editedMessage && !waiting.some(({ id }) => id === editedMessage.id);

  const entries = (hasEditedMessageLeft ? [editedMessage, ...waiting] : waiting).map((message) =>
    message.id === editedMessage?.id ? (
      <EditForm key={message.id} log={log} message={message} onClose={() => setEditedMessage(undefined)} />
    ) : (
      <WaitingEntry key={message.id} log={log} message={message} onEdit={() => setEditedMessage(message)} />
    ),
  );
  const emptyState = (
    <EmptyState title="Nothing waits">A message that arrives during a run shows here until it is taken in.</EmptyState>
  );
  return <EntryList title="Waiting" entries={entries} count={waiting.length} emptyState={emptyState} />;
}

const WaitingEntry = ({ log, message, onEdit }: MessageProps & { onEdit: () => void }): VNode => (
  <ListEntry
    title={formatAuthor(message)}
    tag={<Tag tone={message.mode} />}
    text={message.text}
    detail={<WaitReason log={log} message={message} />}
    actionLabel={message.offered ? undefined : 'Withdraw'}
    onAction={() => log.session.withdraw(message.id)}
  >
    {!message.offered && !message.task && !message.taskId && (
      <button class="link" onClick={onEdit}>
        Edit
      </button>
    )}
  </ListEntry>
);

function WaitReason({ log: { state }, message }: MessageProps): VNode {
  const now = useNow(100, !state.run && !state.paused);
  const isWaiting = state.waiting.includes(message);
  return <span role="timer">{isWaiting ? describeWaitReason(message, state, now) : 'It no longer waits'}</span>;
}

function EditForm({ log, message, onClose }: MessageProps & { onClose: () => void }): VNode {
  const [text, setText] = useState(message.text);
  const { runAction, error } = useAction();
  const textareaRef = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    textareaRef.current!.focus();
    textareaRef.current!.select();
  }, []);

  function closeOnEscape(event: KeyboardEvent): void {
    if (event.key !== 'Escape' || event.isComposing) return;
    event.stopPropagation();
    onClose();
  }

  return (
    <li onKeyDown={closeOnEscape}>
      <b dir="auto">{formatAuthor(message)}</b>
      <TextForm
        textareaRef={textareaRef}
        label="New text"
        submitLabel="Save"
        text={text}
        onInput={setText}
        onSubmit={() => runAction(() => log.session.edit(message.id, text).then(onClose))}
      >
        <button type="button" onClick={onClose}>
          Cancel
        </button>
      </TextForm>
      <small>
        <WaitReason log={log} message={message} />
      </small>
      <ErrorAlert error={error} />
    </li>
  );
}
