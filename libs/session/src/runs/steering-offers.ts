// Steering for a runtime with its own loop: messages are offered to it, and count as steered once it accepts them.
import type { EventData, EventOf } from '../events.js';
import { getContextIds } from '../messages/context.js';
import { getSteerableMessages } from '../messages/due-messages.js';
import { isSummaryForRun } from '../messages/summary.js';
import type { RunState, SessionState, WaitingMessage } from '../state.js';

/** What the run may be offered now. A summary of older messages must come first, so with one they wait for the next run. */
export const getOfferableMessages = (state: SessionState, run: RunState): WaitingMessage[] =>
  state.summaries.some((summary) => isSummaryForRun(run, summary))
    ? []
    : getSteerableMessages(state, run).filter(({ offered }) => !offered);

export function offerSteering(state: SessionState, run: RunState): EventData[] {
  const messageIds = getOfferableMessages(state, run).map(({ id }) => id);
  if (messageIds.length === 0) return [];
  return [{ type: 'steering.offered', runId: run.id, messageIds, contextIds: getContextIds(state, run.tools) }];
}

/** The runtime's response to an offer, for those of its messages and context that `/stop` has not removed meanwhile. */
export function closeOffer(
  { waiting, context = [] }: SessionState,
  run: RunState,
  offeredIds: string[],
  taken: boolean,
): EventData[] {
  const ids = new Set(offeredIds);
  const findIds = (messages: readonly WaitingMessage[]): string[] =>
    messages.filter(({ id, offered }) => offered && ids.has(id)).map(({ id }) => id);
  const [messageIds, contextIds] = [findIds(waiting), findIds(context)];
  if (messageIds.length === 0) return [];
  const type = taken ? 'messages.steered' : 'steering.refused';
  return [{ type, runId: run.id, messageIds, contextIds: contextIds.length > 0 ? contextIds : undefined }];
}

export function markOffered(
  state: SessionState,
  { messageIds, contextIds = [] }: EventOf<'steering.offered' | 'steering.refused'>,
  offered: true | undefined,
): Partial<SessionState> {
  const ids = new Set([...messageIds, ...contextIds]);
  return mapOfferable(state, (message) => (ids.has(message.id) ? { ...message, offered } : message));
}

/** An offer ends with the owner that made it. */
export const clearOfferedFlags = (state: SessionState): Partial<SessionState> =>
  mapOfferable(state, (message) => (message.offered ? { ...message, offered: undefined } : message));

const mapOfferable = (
  { waiting, context }: SessionState,
  update: (message: WaitingMessage) => WaitingMessage,
): Partial<SessionState> => ({ waiting: waiting.map(update), context: context?.map(update) });
