import { cancelApprovals } from '../approvals/approval.js';
import type { AbortReason, EventData, ToolResult } from '../events.js';
import { discardMessages } from '../messages/context.js';
import type { FailureCode } from '../messages/message.js';
import { NOTICES, settleMessages } from '../messages/notices.js';
import type { OpenCall, RunState, SessionState } from '../state.js';

export const TOOL_RESULTS = {
  skipped: { outcome: 'skipped', text: 'This call was not started, because the run was stopped first.' },
  aborted: { outcome: 'aborted', text: 'This call was aborted while it ran. It may have taken effect.' },
  unknown: {
    outcome: 'unknown',
    text: 'The outcome of this call is unknown: its worker stopped while it ran. It may have taken effect.',
  },
} as const satisfies Record<string, ToolResult>;

export const createToolFinishedEvent = (run: RunState, { id, name }: OpenCall, result: ToolResult): EventData => ({
  type: 'tool.finished',
  runId: run.id,
  callId: id,
  name,
  result,
});

/** Gives each open call a result, and ends the turn. `interruptedResult` is for a call that has started and not returned. */
function closeOpenCalls(run: RunState, interruptedResult: ToolResult): EventData[] {
  const results = (run.openCalls ?? []).map((call) =>
    createToolFinishedEvent(run, call, call.returned ?? (call.started ? interruptedResult : TOOL_RESULTS.skipped)),
  );
  const events = [...cancelApprovals(run), ...results];
  return run.openCalls ? [...events, { type: 'turn.ended', runId: run.id }] : events;
}

/** Ends a run that has unanswered messages, leaving every call with a result. An abort takes precedence over `failure`. */
export function terminateRun(run: RunState, failure = '', code: FailureCode = 'internal'): EventData[] {
  const { id: runId, abortReason, unanswered, usage, model } = run;
  if (abortReason) return endAbortedRun(run);
  return [
    ...closeOpenCalls(run, TOOL_RESULTS.unknown),
    ...settleMessages(unanswered, 'failed', failure, code),
    { type: 'run.ended', runId, outcome: 'failed', reason: failure, code, usage, model },
  ];
}

/** Ends a run that has an `abortReason`. `streamedText` is what its owner has streamed of the current model call. */
export function endAbortedRun(run: RunState, streamedText?: string): EventData[] {
  const { id: runId, abortReason, openCalls, isRewound, unanswered, usage, model } = run;
  const settled =
    abortReason === 'stop'
      ? settleMessages(unanswered, 'cancelled', NOTICES.stopped)
      : settleMessages(unanswered, 'superseded', NOTICES.superseded);
  const partialText = streamedText && !openCalls && !isRewound ? streamedText : undefined;
  return [
    ...closeOpenCalls(run, TOOL_RESULTS.aborted),
    ...settled,
    { type: 'run.ended', runId, outcome: 'aborted', reason: abortReason, usage, model, partialText },
  ];
}

/** The owner ends an aborted run once its model call and tools have returned, so that runs never overlap. */
export function abortRun(run: RunState | undefined, reason: AbortReason): EventData[] {
  if (!run || run.abortReason === 'stop' || run.abortReason === reason) return [];
  const aborting: EventData = { type: 'run.aborting', runId: run.id, reason };
  return run.owner ? [aborting] : [aborting, ...endAbortedRun({ ...run, abortReason: reason })];
}

export function stopSession(state: SessionState): EventData[] {
  const { run, waiting, summaries } = state;
  if (!run && waiting.length === 0 && summaries.length === 0) return [];
  return [
    { type: 'session.stopped' },
    ...discardMessages(waiting, 'cancelled', NOTICES.stopped),
    ...abortRun(run, 'stop'),
  ];
}
