// What a run records after a model has rejected its history.
import type { EventData, EventOf } from '../events.js';
import { NOTICES, settleMessages } from '../messages/notices.js';
import type { HistoryEntry } from '../projections/history-entry.js';
import { rewriteHistory, type RewriteEvent } from '../projections/transcript.js';
import type { RunState, SessionState } from '../state.js';
import { compactHistory, type Compaction } from './compaction.js';
import { terminateRun } from './terminate-run.js';

/** From the least strict to the strictest. */
export const MESSAGE_SHAPES = ['assistant-after-tool', 'alternating'] as const;
export type MessageShape = (typeof MESSAGE_SHAPES)[number];

/** What a session has learned about one model. */
export interface ModelProfile {
  shape?: MessageShape;
  /** The context window, where the model truncates a longer prompt without an error. */
  windowTokens?: number;
}

/** The outcome of each request, by its digest. Only the runtime that wrote them reads them. */
export type SavedOutcomes = Record<string, string>;

export interface Repair extends Omit<EventOf<'history.repaired'>, 'type' | 'runId' | 'seq' | 'at'> {
  compaction?: Compaction;
  attachmentIds?: string[];
  /** These fail. If no other message is unanswered, so does the run. */
  refusedMessageIds?: string[];
}

function createRepairEvents(run: Pick<RunState, 'id' | 'openCalls'>, repair: Repair): RewriteEvent[] {
  const { compaction, attachmentIds, refusedMessageIds: _, ...fields } = repair;
  const events = compaction ? compactHistory(run, compaction) : [];
  if (attachmentIds) events.push({ type: 'attachments.withheld', runId: run.id, attachmentIds });
  return [...events, { type: 'history.repaired', runId: run.id, ...fields }];
}

/** The history that storing `repair` would give. A summary's time is 0, so that a trial is the same after a delay. */
export const applyRepair = (history: readonly HistoryEntry[], repair: Repair): readonly HistoryEntry[] =>
  createRepairEvents({ id: '' }, repair).reduce((entries, event) => rewriteHistory(entries, event, 0), history);

export function repairHistory(run: RunState, repair: Repair): EventData[] {
  const events = createRepairEvents(run, repair);
  const refusedMessages = run.unanswered.filter(({ id }) => repair.refusedMessageIds?.includes(id));
  if (refusedMessages.length === 0) return events;
  return refusedMessages.length === run.unanswered.length
    ? [...events, ...terminateRun(run, NOTICES.contentRefused, 'content-filter')]
    : [...events, ...settleMessages(refusedMessages, 'failed', NOTICES.contentRefused, 'content-filter')];
}

export function evolveRepair(state: SessionState, event: EventOf<'history.repaired'>): Partial<SessionState> {
  const { model, shape, windowTokens, notice, omittedIndexes } = event;
  const changes: Partial<SessionState> = {};
  if (model && (shape ?? windowTokens)) {
    const profile = { ...state.modelProfiles?.[model], ...(shape && { shape }), ...(windowTokens && { windowTokens }) };
    changes.modelProfiles = { ...state.modelProfiles, [model]: profile };
  }
  if (notice) changes.run = { ...state.run!, omissionNotice: notice };
  if (omittedIndexes) changes.contextTokens = undefined;
  return changes;
}
