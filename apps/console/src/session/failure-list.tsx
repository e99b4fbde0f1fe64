import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Message, OpenFailure } from '#libs/session';
import { formatAuthor, formatRoute } from '../format.js';
import type { SessionLog } from '../model/session-log.js';
import { Tag } from '../ui/notices.js';
import { EntryList, ListEntry } from './entry-list.js';

/** The failed deliveries, and the messages whose failure is not resolved, newest first. */
export function FailureList({ log }: { log: SessionLog }): VNode {
  const { session, state } = log;
  const deliveryEntries = (state.outbox?.failed ?? []).map(({ seq, kind, route, text, failure }) => (
    <ListEntry
      key={`delivery ${seq}`}
      title={`Delivery to ${formatRoute(route)}`}
      tag={<Tag tone="failed">{kind}</Tag>}
      text={text}
      detail={failure!.reason}
      actionLabel="Retry delivery"
      onAction={() => session.retryDelivery(seq)}
    />
  ));
  const messageEntries = (state.failures ?? []).map((failure) => (
    <FailedMessageEntry key={`message ${failure.seq}`} log={log} failure={failure} />
  ));
  return <EntryList title="Failed" entries={[...deliveryEntries.reverse(), ...messageEntries.reverse()]} />;
}

/** Fetches the message if it precedes the loaded events. Until then, or if that fails, the entry shows its id. */
function FailedMessageEntry({ log: { session, timeline }, failure }: { log: SessionLog; failure: OpenFailure }): VNode {
  const { messageId, code = 'failed', reason } = failure;
  const item = timeline.messages.get(messageId);
  const [fetchedMessage, setFetchedMessage] = useState<Message>();
  useEffect(() => {
    if (!item) session.get(messageId).then(setFetchedMessage, () => {});
  }, []);
  const message = item ? { ...item.received, text: item.text } : fetchedMessage;
  return (
    <ListEntry
      title={message ? formatAuthor(message) : `Message ${messageId}`}
      tag={<Tag tone="failed">{code}</Tag>}
      text={message?.text}
      detail={item?.settled?.notice ?? reason}
      actionLabel="Retry"
      onAction={() => session.retry(messageId)}
    />
  );
}
