// A paused session keeps its messages, and an operator answers them.
import { CommandRejectedError } from '../errors.js';
import type { EventOf, EventData } from '../events.js';
import type { SessionState } from '../state.js';
import { isSameRoute, type Route, type Sender } from './message.js';

const MAX_REPLY_IDS = 100;

export interface OperatorReply {
  /** Makes the reply idempotent. */
  id?: string;
  text: string;
  sender?: Sender;
  route?: Route;
  /** The `seq` of the last message that the operator has read. Later ones keep waiting. */
  upTo?: number;
}

export const pauseSession = ({ paused }: SessionState, sender?: Sender): EventData[] =>
  paused ? [] : [{ type: 'session.paused', sender }];

export const resumeSession = ({ paused }: SessionState, sender?: Sender): EventData[] =>
  paused ? [{ type: 'session.resumed', sender }] : [];

/** Answers the messages that wait on one route, so that the agent does not answer them again. Events keep waiting. */
export function recordOperatorReply(
  state: SessionState,
  { id, text, sender, upTo = Infinity, ...options }: OperatorReply,
): EventData[] {
  const { paused, run, waiting } = state;
  if (!paused) throw new CommandRejectedError('conflict', 'The session is not paused. Pause it before you reply.');
  if (id !== undefined && paused.replyIds.includes(id)) return [];
  if (run) throw new CommandRejectedError('conflict', 'A run is still active. Wait for its end, or stop it.');

  const route = options.route ?? inferReplyRoute(state);
  const answered = waiting.filter(
    (message) => !message.task && !message.kind && message.seq <= upTo && isSameRoute(message.route, route),
  );
  const messageIds = answered.map((message) => message.id);
  const replySeq = state.seq + 1;
  return [
    { type: 'operator.replied', replyId: id, text, sender, route, messageIds },
    ...messageIds.map((messageId): EventData => ({ type: 'message.settled', messageId, status: 'answered', replySeq })),
  ];
}

export function evolveOperatorReply(
  { paused }: SessionState,
  event: EventOf<'operator.replied'>,
): Partial<SessionState> {
  const { replyId, route } = event;
  const replyIds = [...paused!.replyIds, ...(replyId === undefined ? [] : [replyId])];
  return {
    lastRoute: route,
    lastInputSeq: event.seq,
    hasOpenRequest: undefined,
    paused: { replyIds: replyIds.slice(-MAX_REPLY_IDS) },
  };
}

function inferReplyRoute({ waiting, lastRoute }: SessionState): Route | undefined {
  const messages = waiting.filter(({ kind }) => !kind);
  const route = messages.length > 0 ? messages[0]!.route : lastRoute;
  if (messages.every((message) => isSameRoute(message.route, route))) return route;
  throw new CommandRejectedError(
    'conflict',
    'Messages from several routes are waiting. Say in `route` where the reply goes.',
  );
}
