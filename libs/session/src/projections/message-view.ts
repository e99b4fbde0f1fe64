import type { EventOf, SessionEvent } from '../events.js';
import type { Message } from '../messages/message.js';
import type { WaitingMessage } from '../state.js';
import { appendTranscript } from '../transcription/speech.js';

type ReceivedFields = Pick<
  WaitingMessage,
  | 'seq'
  | 'text'
  | 'sender'
  | 'route'
  | 'commands'
  | 'attachments'
  | 'transcript'
  | 'held'
  | 'retryOf'
  | 'replaces'
  | 'kind'
  | 'wake'
  | 'scheduledAt'
  | 'scheduleId'
  | 'taskId'
  | 'replyTo'
  | 'forwardedFrom'
  | 'sentAt'
> &
  Pick<Message, 'mode'>;

export const createQueuedMessage = (
  id: string,
  {
    seq,
    text,
    mode,
    sender,
    route,
    commands,
    attachments,
    transcript,
    held,
    retryOf,
    replaces,
    kind,
    wake,
    scheduledAt,
    scheduleId,
    taskId,
    replyTo,
    forwardedFrom,
    sentAt,
  }: ReceivedFields,
): Message => ({
  id,
  seq,
  text: appendTranscript(text, transcript),
  mode,
  sender,
  route,
  commands: commands ?? true,
  attachments,
  transcript,
  retryOf,
  replaces,
  kind,
  wake,
  scheduledAt,
  scheduleId,
  taskId,
  replyTo,
  forwardedFrom,
  sentAt,
  status: 'queued',
  notice: held === undefined ? undefined : { text: held },
});

/** A message after some later events, which must include the reply if they include its being answered. */
export function applyMessageEvents(message: Message, events: readonly SessionEvent[]): Message {
  let latest = message;
  for (const event of events) {
    if (!('messageId' in event) || event.messageId !== message.id) continue;
    if (event.type === 'message.edited') latest = { ...latest, text: appendTranscript(event.text, latest.transcript) };
    // A waiter may replay events that its message already reflects.
    if (event.type === 'message.transcribed' && latest.transcript === undefined)
      latest = { ...latest, text: appendTranscript(latest.text, event.transcript), transcript: event.transcript };
    if (event.type !== 'message.settled') continue;
    const reply = events.find(({ seq }) => seq === event.replySeq) as
      EventOf<'assistant.message' | 'operator.replied'> | undefined;
    latest = {
      ...latest,
      status: event.status,
      reply: reply && { text: reply.text, attachments: 'attachments' in reply ? reply.attachments : undefined },
      notice: event.notice === undefined ? undefined : { text: event.notice, code: event.code },
    };
  }
  return latest;
}
