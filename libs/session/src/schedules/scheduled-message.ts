// A message with `scheduledAt` waits outside the queue until it is due.
import { CommandRejectedError } from '../errors.js';
import type { EventData, EventOf } from '../events.js';
import { admitMessage, getLatestAddress, restrictGrant, type EventPolicy } from '../messages/admit-message.js';
import type { Attachment } from '../messages/attachment.js';
import type { SessionState, WaitingMessage } from '../state.js';

export const MAX_SCHEDULED_MESSAGES = 100;

export function assertScheduledCapacity({ scheduled = [] }: SessionState): void {
  if (scheduled.length < MAX_SCHEDULED_MESSAGES) return;
  throw new CommandRejectedError(
    'queue-full',
    `The session has ${MAX_SCHEDULED_MESSAGES} messages with scheduledAt, which is the limit.`,
  );
}

/** They outlast `/new`, as their messages do. */
export const getScheduledAttachments = ({ scheduled = [] }: SessionState): Attachment[] =>
  scheduled.flatMap(({ attachments = [] }) => attachments);

export function releaseScheduledMessage(
  state: SessionState,
  message: WaitingMessage,
  policy: EventPolicy,
): EventData[] {
  const { seq: _seq, at: _at, ...fields } = message;
  const { opensRun, events } = admitMessage(state, message);
  const address = message.inheritsRoute && getLatestAddress(state);
  const tools = restrictGrant(state, message, policy);
  return [{ type: 'message.due', message: { ...fields, ...address, tools, opensRun } }, ...events];
}

export const evolveDueMessage = (
  { scheduled = [], waiting, idleSince }: SessionState,
  { message, seq, at }: EventOf<'message.due'>,
): Partial<SessionState> => ({
  scheduled: scheduled.filter(({ id }) => id !== message.id),
  waiting: [...waiting, { ...message, seq, at }],
  idleSince: message.opensRun ? at : idleSince,
});
