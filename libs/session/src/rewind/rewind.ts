// A rewind replaces the history from one message on. The log keeps the replaced events, and its readers skip them.
import { CommandRejectedError } from '../errors.js';
import type { EventOf } from '../events.js';
import type { SessionState } from '../state.js';

export const MAX_REWINDS = 10_000;

/** The events after `fromSeq` and before `toSeq` are void, as are `messageIds` and an operator's reply at `fromSeq`. */
export interface Rewind {
  fromSeq: number;
  toSeq: number;
  messageIds: readonly string[];
}

export const findRewind = (rewinds: readonly Rewind[] | undefined, seq: number): Rewind | undefined =>
  rewinds?.findLast(({ fromSeq, toSeq }) => fromSeq < seq && seq < toSeq);

export const getRewoundIds = (rewinds: readonly Rewind[] = []): Set<string> =>
  new Set(rewinds.flatMap(({ messageIds }) => messageIds));

export const isRewound = ({ rewinds }: SessionState, { messageId, seq }: { messageId: string; seq: number }): boolean =>
  !!rewinds && (!!findRewind(rewinds, seq) || rewinds.some(({ messageIds }) => messageIds.includes(messageId)));

export const createRewindError = (cause: string): CommandRejectedError =>
  new CommandRejectedError('conflict', `The message cannot be rewound, because ${cause}.`);

/** Throws unless the message can be rewound. */
export function assertRewindable(state: SessionState, message: EventOf<'message.received'>): void {
  const cause = findRejectionCause(state, message);
  if (cause) throw createRewindError(cause);
}

function findRejectionCause(state: SessionState, message: EventOf<'message.received'>): string | undefined {
  const { rewinds, scheduled, parent } = state;
  const { messageId, seq, mode, task, kind } = message;
  if (parent) return "this session does a task's work";
  if (kind) return 'it is an event';
  if (!mode || task) return 'it is a command, or was rejected on arrival';
  if (scheduled?.some(({ id }) => id === messageId)) return 'it is still scheduled, and can be edited instead';
  if (seq < getClearedSeq(state)) return '/new has cleared the history since';
  if (isRewound(state, message)) return 'an earlier rewind has replaced it';
  if (rewinds?.length === MAX_REWINDS) return `the session has had ${MAX_REWINDS} rewinds, which is the limit`;
  return undefined;
}

export const getClearedSeq = ({ compactions, historyStartSeq }: SessionState): number =>
  compactions?.[0]?.previousStartSeq ?? historyStartSeq;

export function evolveRewind(state: SessionState, event: EventOf<'history.rewound'>): Partial<SessionState> {
  const { fromSeq, seq: toSeq } = event;
  const { run, rewinds = [], compactions } = state;
  // It absorbs the rewinds that it overlaps, so the ranges stay disjoint and in order.
  const absorbed = rewinds.filter((rewind) => rewind.toSeq > fromSeq);
  const messageIds = [...getRewoundIds(absorbed).union(new Set(event.messageIds))];
  const changes: Partial<SessionState> = {
    rewinds: [...rewinds.slice(0, rewinds.length - absorbed.length), { fromSeq, toSeq, messageIds }],
    context: state.context?.filter(({ id, seq }) => seq <= fromSeq && !messageIds.includes(id)),
    lastInputSeq: toSeq,
  };
  if (fromSeq === toSeq) return changes;
  return {
    ...changes,
    run: run && { ...run, isRewound: true },
    historyStartSeq: compactions?.find(({ seq }) => seq > fromSeq)?.previousStartSeq ?? state.historyStartSeq,
    compactions: compactions?.filter(({ seq }) => seq < fromSeq),
    contextTokens: undefined,
    hasOpenRequest: event.leavesOpenRequest,
    // Those of a task's result stay, as the result does.
    replyFiles: state.replyFiles?.filter(({ messageId }) => messageId),
  };
}
