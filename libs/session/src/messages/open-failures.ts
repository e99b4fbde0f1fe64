// The failed messages that still need someone's attention.
import type { EventData, EventOf, SessionEvent } from '../events.js';
import type { ActiveMessage, SessionState } from '../state.js';
import { isSameRoute, truncateText, type FailureCode, type MessageKind, type Route, type Sender } from './message.js';

const MAX_OPEN_FAILURES = 100;
const MAX_REASON_CHARS = 200;

export interface OpenFailure {
  messageId: string;
  seq: number;
  at: number;
  code?: FailureCode;
  reason?: string;
  /** The sender's id, or the name of a sender without one. */
  senderIdentity?: string;
  route?: Route;
  kind?: MessageKind;
}

/** Failed messages, and given-up deliveries. */
export interface FailureSelection {
  messageIds: string[];
  deliverySeqs: number[];
}

export const truncateReason = (reason: string): string => truncateText(reason, MAX_REASON_CHARS);

const getSenderIdentity = (sender?: Sender): string | undefined => sender?.id ?? sender?.name;

/** A child session has none: its failure is a task's result, which its parent's agent reads. */
export function addOpenFailure(
  { parent, failures = [] }: SessionState,
  { sender, route, kind }: ActiveMessage,
  { messageId, seq, at, code, notice }: EventOf<'message.settled'>,
): SessionState['failures'] {
  if (parent) return undefined;
  const failure = {
    messageId,
    seq,
    at,
    code,
    reason: notice && truncateReason(notice),
    senderIdentity: getSenderIdentity(sender),
    route,
    kind,
  };
  return [...failures, failure].slice(-MAX_OPEN_FAILURES);
}

/** `failures` without those that `event` resolves. `state` precedes the event. */
export function removeResolvedFailures(
  failures: readonly OpenFailure[],
  state: SessionState,
  event: SessionEvent,
): SessionState['failures'] {
  const remaining = failures.filter((failure) => !resolvesFailure(state, event, failure));
  if (remaining.length === failures.length) return failures;
  return remaining.length > 0 ? remaining : undefined;
}

function resolvesFailure(state: SessionState, event: SessionEvent, failure: OpenFailure): boolean {
  switch (event.type) {
    case 'message.received':
      return event.retryOf === failure.messageId;
    case 'failures.dismissed':
      return event.messageIds.includes(failure.messageId);
    case 'history.rewound':
      return failure.seq > event.fromSeq || event.messageIds.includes(failure.messageId);
    case 'operator.replied':
      return !failure.kind && isSameRoute(event.route, failure.route);
    case 'message.settled': {
      // A run that starts after the failure has the failed message in its history.
      const answered = event.status === 'answered' && state.run?.unanswered.find(({ id }) => id === event.messageId);
      if (!answered || answered.kind !== failure.kind || state.run!.startSeq < failure.seq) return false;
      return (
        getSenderIdentity(answered.sender) === failure.senderIdentity && isSameRoute(answered.route, failure.route)
      );
    }
    default:
      return false;
  }
}

/** Skips what is already resolved. */
export function dismissFailures({ failures = [], outbox }: SessionState, selection: FailureSelection): EventData[] {
  const messageIds = selection.messageIds.filter((id) => failures.some(({ messageId }) => messageId === id));
  const deliverySeqs = selection.deliverySeqs.filter((seq) => outbox?.failed.some((delivery) => delivery.seq === seq));
  return messageIds.length + deliverySeqs.length > 0 ? [{ type: 'failures.dismissed', messageIds, deliverySeqs }] : [];
}
