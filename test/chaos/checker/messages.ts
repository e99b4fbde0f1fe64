import { isDeepStrictEqual } from 'node:util';
import type { EventOf, SessionEvent } from '#libs/session';
import type { MessagePayload, SessionRecord } from '../records.ts';
import { filterEvents, type Violations } from './violation.ts';

/** Checks that `log` contains every acknowledged write. */
export function* checkMessages({ sent }: SessionRecord, log: SessionEvent[]): Violations {
  const receivedEvents = filterEvents(log, 'message.received').filter(
    ({ scheduleId, taskId }) => !scheduleId && !taskId,
  );
  if (receivedEvents.length > sent.length)
    yield ['twice', `${sent.length} messages were sent, and ${receivedEvents.length} stored`];

  let lastSeq = 0;
  for (const { post, acknowledgedSeqs, edit, withdrawal } of sent) {
    const messageEvents = log.filter((event) => 'messageId' in event && event.messageId === post.id);
    const [receivedEvent] = filterEvents(messageEvents, 'message.received');
    const [settledEvent] = filterEvents(messageEvents, 'message.settled');
    if (!receivedEvent) {
      yield ['lost', `${post.id} is not in the log`];
      continue;
    }
    const { messageId: id, seq } = receivedEvent;
    if (!isStoredAsSent(receivedEvent, post)) yield ['lost', `${id} was not stored as it was sent`];
    if (acknowledgedSeqs.some((acknowledgedSeq) => acknowledgedSeq !== seq))
      yield ['twice', `${id} is at ${seq}, not ${acknowledgedSeqs.join()}`];
    if (seq < lastSeq) yield ['out of order', `${id} was stored ahead of a message that was acknowledged before it`];
    lastSeq = seq;

    const edits = filterEvents(messageEvents, 'message.edited');
    if (edit?.confirmed && edits.length === 0) yield ['lost', `the edit of ${id} is not in the log`];
    if (edits.some((each) => each.text !== edit?.text)) yield ['lost', `${id} has an edit that nobody made`];
    if (withdrawal?.confirmed && settledEvent?.status !== 'cancelled')
      yield ['lost', `the withdrawal of ${id} did not hold`];
  }
}

const isStoredAsSent = (stored: EventOf<'message.received'>, post: MessagePayload): boolean =>
  isDeepStrictEqual(
    [
      stored.text,
      stored.sender,
      stored.kind,
      stored.wake,
      stored.mode,
      stored.inheritsRoute ? undefined : stored.route,
    ],
    [post.text, post.sender, post.kind, post.wake, post.mode ?? stored.mode, post.route],
  );
