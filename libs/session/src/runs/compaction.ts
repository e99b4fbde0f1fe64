import type { EventOf } from '../events.js';
import type { RewriteEvent } from '../projections/transcript.js';
import type { RunState, SessionState } from '../state.js';
import { evolveUsage } from './usage.js';

export type Compaction = Omit<EventOf<'history.compacted'>, 'type' | 'runId' | 'seq' | 'at'>;

export function compactHistory(
  run: Pick<RunState, 'id' | 'openCalls'>,
  { summary, kept, usage, model }: Compaction,
): RewriteEvent[] {
  if (run.openCalls || kept[0]?.role === 'tool')
    throw new Error(`A compaction in run ${run.id} would separate a tool call from its result.`);
  return [{ type: 'history.compacted', runId: run.id, summary, kept, usage, model }];
}

export const evolveCompaction = (
  state: SessionState,
  { seq, usage, at, model }: EventOf<'history.compacted'>,
): Partial<SessionState> => ({
  ...(usage && evolveUsage(state, usage, at, model)),
  // The event holds the whole history so far. Only the text of the waiting and recorded messages is in earlier events.
  historyStartSeq: Math.min(state.waiting[0]?.seq ?? seq, ...(state.context ?? []).map((message) => message.seq)) - 1,
  compactions: [...(state.compactions ?? []), { seq, previousStartSeq: state.historyStartSeq }],
  contextTokens: undefined,
});
