// Which replies and notices go into the outbox.
import { describeApprovalRequest, describeApprovalWait } from '../approvals/approval.js';
import { CommandRejectedError } from '../errors.js';
import type { EventData } from '../events.js';
import type { InboundMessage } from '../messages/receive-message.js';
import { isSilentReply } from '../messages/silent-reply.js';
import type { SessionState } from '../state.js';
import { findTask } from '../tasks/background-task.js';
import {
  getAddressKey,
  findAddress,
  findReplyTarget,
  getPendingDeliveries,
  isChatOutlet,
  isSameAddress,
  type Address,
  type OutboxMessage,
} from './outbox.js';

/** A route with this many pending deliveries takes no more messages, and gets no more answers to commands. */
export const MAX_PENDING_PER_ROUTE = 1000;

type Recipient = Pick<InboundMessage, 'id' | 'route' | 'via'>;

export const hasFullOutbox = (state: SessionState, address: Partial<Address>): boolean =>
  getPendingDeliveries(state, address).length >= MAX_PENDING_PER_ROUTE;

export function assertRouteCapacity(state: SessionState, address: Partial<Address>): void {
  if (!hasFullOutbox(state, address)) return;
  throw new CommandRejectedError(
    'queue-full',
    `${MAX_PENDING_PER_ROUTE} answers are waiting to be delivered to this route.`,
  );
}

/** A command's events with the deliveries that they cause. Those precede `run.ended`, which is always a run's last event. */
export function addDeliveryEvents(state: SessionState, events: EventData[]): EventData[] {
  const [first] = events;
  const receivedMessage =
    first?.type === 'message.received' && first.via ? { ...first, id: first.messageId } : undefined;
  if (!state.outbox && !events.some((event) => event.type === 'message.received' && event.via)) return events;

  if (receivedMessage?.mode) assertRouteCapacity(state, receivedMessage);
  const isRouteFull = receivedMessage && hasFullOutbox(state, receivedMessage);
  const deliveryEvents = [
    ...createOutputMessages(state, first),
    ...createNoticeMessages(state, events, receivedMessage),
  ]
    .filter(({ messageIds }) => !(isRouteFull && messageIds.includes(receivedMessage.id)))
    .map((outboxMessage): EventData => ({ type: 'delivery.queued', ...outboxMessage }));
  const runEndIndex = events.findIndex(({ type }) => type === 'run.ended');
  return events.toSpliced(runEndIndex < 0 ? events.length : runEndIndex, 0, ...deliveryEvents);
}

const toAddress = ({ via, route }: Partial<Address>): Address | undefined =>
  via === undefined ? undefined : { via, route: route! };

function createOutputMessages(state: SessionState, event?: EventData): OutboxMessage[] {
  const { run } = state;
  const runAddress = run && toAddress(run);
  const createMessage = (address: Address | undefined, content: Omit<OutboxMessage, keyof Address>): OutboxMessage[] =>
    address && (content.text.trim() !== '' || content.attachments) ? [{ ...address, ...content }] : [];

  switch (event?.type) {
    case 'assistant.message': {
      const { runId, toolCalls, attachments } = event;
      const text = isSilentReply(event.text) ? '' : event.text;
      if (toolCalls.length > 0)
        return runAddress && isChatOutlet(runAddress.via)
          ? createMessage(runAddress, { kind: 'progress', text, runId, messageIds: [], replyTo: findReplyTarget(run!) })
          : [];
      const messageIds = run!.unanswered.map(({ id }) => id);
      return createMessage(runAddress, {
        kind: 'reply',
        text,
        attachments,
        runId,
        messageIds,
        replyTo: findReplyTarget(run!),
        status: 'answered',
      });
    }
    case 'approval.requested': {
      const request = state.seq + 1;
      const origin = event.taskId ? findTask(state, event.taskId)!.origin : undefined;
      const hasApprover = origin
        ? !origin.cannotApprove
        : run!.unanswered.some((message) => !message.cannotApprove && isSameAddress(message, run!));
      const describeApproval = hasApprover ? describeApprovalRequest : describeApprovalWait;
      return createMessage(origin ? toAddress(origin) : runAddress, {
        kind: 'approval',
        text: describeApproval({ ...event, seq: request }),
        request,
        cannotApprove: hasApprover ? undefined : true,
        messageIds: [],
      });
    }
    case 'run.delayed': {
      const messageIds = run!.unanswered.filter((message) => isSameAddress(message, run!)).map(({ id }) => id);
      return createMessage(runAddress, { kind: 'notice', text: event.notice ?? '', messageIds });
    }
    case 'transcription.delayed': {
      const { messageId, notice = '' } = event;
      const address = toAddress(state.waiting.find(({ id }) => id === messageId)!);
      return createMessage(address, { kind: 'notice', text: notice, messageIds: [messageId] });
    }
    case 'operator.replied': {
      const { text, messageIds, route } = event;
      const replyTo = state.waiting.findLast(({ id, inGroup }) => inGroup && messageIds.includes(id))?.platformId;
      return createMessage(findAddress(state, route), { kind: 'reply', text, messageIds, replyTo, status: 'answered' });
    }
    case 'message.received': {
      const { via, route, held, messageId } = event;
      return via && held
        ? createMessage({ via, route: route! }, { kind: 'notice', text: held, messageIds: [messageId] })
        : [];
    }
    default:
      return [];
  }
}

/** The messages of one route that end with the same status and text share one notice. */
function createNoticeMessages(
  { run, waiting }: SessionState,
  events: EventData[],
  receivedMessage?: Recipient,
): OutboxMessage[] {
  const settled = events.filter((event) => event.type === 'message.settled').filter(({ notice }) => notice);
  if (settled.length === 0) return [];
  const activeMessages = new Set<Recipient>(run?.unanswered);
  const receivedMessages = events.flatMap((event) =>
    event.type === 'message.received' ? { ...event, id: event.messageId } : [],
  );
  const recipients = new Map(
    [...waiting, ...activeMessages, ...receivedMessages].map((message) => [message.id, message]),
  );
  const noticesByKey = new Map<string, OutboxMessage>();

  for (const { messageId, status, notice: text, code } of settled) {
    const recipient = recipients.get(messageId);
    if (!recipient?.via) continue;
    // The answer to `/stop` already tells its own route what was cancelled.
    if (status === 'cancelled' && receivedMessage && isSameAddress(recipient, receivedMessage)) continue;

    const address: Address = { via: recipient.via, route: recipient.route! };
    const runId = activeMessages.has(recipient) && isSameAddress(address, run!) ? run!.id : undefined;
    const key = `${getAddressKey(address)} ${status} ${text}`;
    if (!noticesByKey.has(key))
      noticesByKey.set(key, { kind: 'notice', ...address, text: text!, messageIds: [], status, code, runId });
    noticesByKey.get(key)!.messageIds.push(messageId);
  }
  return [...noticesByKey.values()];
}
