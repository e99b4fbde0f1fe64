import {
  findApproval,
  cancelApprovals,
  expireApprovals,
  requestApproval,
  type ApprovalRequest,
} from '../approvals/approval.js';
import { FencedError } from '../errors.js';
import type { AssistantMessage, EventData, ToolCall, ToolResult } from '../events.js';
import type { Attachment } from '../messages/attachment.js';
import { getContextIds } from '../messages/context.js';
import { isSameRoute, type FailureCode } from '../messages/message.js';
import { NOTICES, settleMessages } from '../messages/notices.js';
import { getSteerableMessages } from '../messages/due-messages.js';
import { getReplyAttachments } from '../messages/reply-files.js';
import { formatRunSummary } from '../messages/summary.js';
import type { OpenCall, RunState, SessionState } from '../state.js';
import { decideSessionAction, type SessionAction } from '../tasks/session-call.js';
import { compactHistory, type Compaction } from './compaction.js';
import { isInTrial } from './crash-suspicion.js';
import { delayRun, type DelayRequest } from './delay.js';
import { repairHistory, type SavedOutcomes, type Repair } from './repair.js';
import { closeOffer, offerSteering } from './steering-offers.js';
import { endAbortedRun, terminateRun, createToolFinishedEvent } from './terminate-run.js';
import type { Usage } from './usage.js';

/** What a run's owner may record. */
export type RunStep =
  | { type: 'confirmOwnership' }
  | ({ type: 'recordAssistantMessage' } & AssistantMessage)
  | { type: 'startTool'; callId: string }
  | { type: 'executeSessionCall'; callId: string; action: SessionAction }
  | { type: 'finishTool'; callId: string; result: ToolResult }
  | { type: 'completeTurn' | 'endTurn'; maxTurns: number }
  | { type: 'offerSteering' }
  | { type: 'closeOffer'; messageIds: string[]; taken: boolean }
  | { type: 'recordUsage'; usage: Usage; model?: string }
  | { type: 'finish'; notice?: string }
  | { type: 'startTrial'; isAlone: boolean }
  | { type: 'passTrial' }
  | { type: 'recordInstructions' }
  | { type: 'requestApproval'; request: ApprovalRequest; timeoutMs: number }
  | { type: 'expireApprovals' }
  | ({ type: 'compact' } & Compaction)
  | { type: 'repairHistory'; repair: Repair }
  | { type: 'recordRequestOutcomes'; requestOutcomes: SavedOutcomes }
  | (FinalStep & { partialText?: string });

/** The last step of an owner whose run did not complete. If the run is aborting, any of them ends it. */
export type FinalStep =
  { type: 'release' } | ({ type: 'delay' } & DelayRequest) | { type: 'terminate'; failure: string; code?: FailureCode };

export function decideRunStep(state: SessionState, command: RunStep & { owner: string }, now: number): EventData[] {
  const { run } = state;
  if (run?.owner !== command.owner) throw new FencedError(`Owner ${command.owner} does not hold the session's run.`);
  const runId = run.id;

  if (command.type === 'finishTool') return finishTool(run, command.callId, command.result);
  if (command.type === 'closeOffer') return closeOffer(state, run, command.messageIds, command.taken);
  if (run.abortReason) {
    if (command.type === 'terminate' || command.type === 'delay' || command.type === 'release')
      return endAbortedRun(run, command.partialText);
    throw new FencedError(`Run ${runId} is aborting.`);
  }

  switch (command.type) {
    case 'terminate':
      return terminateRun(run, command.failure, command.code);
    case 'delay':
      return delayRun(run, command, now);
    case 'release':
      return [{ type: 'run.released', runId }];
    case 'confirmOwnership':
      return [];
    case 'recordAssistantMessage':
      return recordAssistantMessage(run, command, state.seq + 1, getReplyAttachments(state, run));
    case 'startTool':
      return startTool(run, command.callId);
    case 'executeSessionCall': {
      const { callId, action } = command;
      const { events, result } = decideSessionAction(state, getOpenCall(run, callId), action, now);
      return [...startTool(run, callId), ...events, ...finishTool(run, callId, result)];
    }
    case 'requestApproval':
      return requestApproval(run, command.request, now + command.timeoutMs);
    case 'expireApprovals':
      return expireApprovals(run, now);
    case 'compact':
      return compactHistory(run, command);
    case 'repairHistory':
      return repairHistory(run, command.repair);
    case 'recordRequestOutcomes':
      return [{ type: 'requests.recorded', runId, requestOutcomes: command.requestOutcomes }];
    case 'completeTurn':
      return completeTurn(state, run, command.maxTurns);
    case 'endTurn':
      return endTurn(run, command.maxTurns);
    case 'offerSteering':
      return offerSteering(state, run);
    case 'recordInstructions':
      return [{ type: 'instructions.computed', runId }];
    case 'recordUsage':
      return [{ type: 'usage.recorded', runId, usage: command.usage, model: command.model }];
    case 'finish':
      return finishRun(run, command.notice);
    case 'startTrial':
      return [{ type: 'trial.started', runId, alone: command.isAlone || undefined }];
    case 'passTrial':
      return isInTrial(run) ? [{ type: 'trial.passed', runId }] : [];
  }
}

function recordAssistantMessage(
  run: RunState,
  { text, toolCalls, reasoning, usage, model, finishReason, fallback }: AssistantMessage,
  seq: number,
  attachments?: Attachment[],
): EventData[] {
  if (run.openCalls) throw new Error(`Run ${run.id} cannot record a message before its last turn has ended.`);
  assertUniqueCallIds(run, toolCalls);
  const messageEvent: EventData = {
    type: 'assistant.message',
    runId: run.id,
    text,
    toolCalls,
    reasoning,
    usage,
    model,
    finishReason,
    fallback,
    attachments: toolCalls.length > 0 ? undefined : attachments,
  };
  if (toolCalls.length > 0) return [messageEvent];

  const blankNotice = text.trim() === '' && !attachments ? NOTICES.noAnswer : undefined;
  const routeNotice = finishReason === 'length' ? NOTICES.answerTruncated : undefined;
  const answered = run.unanswered.map(({ id, route, kind }): EventData => {
    // Nobody waits for an event's answer, so its route is not told that there is none.
    const missingNotice = kind === 'event' ? undefined : blankNotice;
    const notice = isSameRoute(route, run.route)
      ? (routeNotice ?? missingNotice)
      : (missingNotice ?? (kind === 'event' ? undefined : NOTICES.answeredElsewhere));
    const fullNotice = [notice, run.omissionNotice].filter(Boolean).join(' ') || undefined;
    return { type: 'message.settled', messageId: id, status: 'answered', replySeq: seq, notice: fullNotice };
  });
  return [messageEvent, ...answered];
}

/** Approvals and results are keyed by call id, so two calls with the same id would share them. */
function assertUniqueCallIds(run: RunState, toolCalls: readonly ToolCall[]): void {
  const ids = new Set<string>();
  for (const { id } of toolCalls) {
    if (ids.has(id)) throw new Error(`Duplicate tool call id "${id}" in the assistant message of run ${run.id}.`);
    ids.add(id);
  }
}

function startTool(run: RunState, callId: string): EventData[] {
  const approval = findApproval(run, callId);
  if (approval && approval.decision !== 'approved') throw new Error(`Tool call "${callId}" has not been approved.`);
  return [{ type: 'tool.started', runId: run.id, callId, name: getOpenCall(run, callId).name }];
}

/** Results are finished in call order, so one that arrives early is stored as `tool.returned`. */
function finishTool(run: RunState, callId: string, result: ToolResult): EventData[] {
  const call = getOpenCall(run, callId);
  const [first, ...laterCalls] = run.openCalls!;
  if (call !== first) return [{ type: 'tool.returned', runId: run.id, callId, name: call.name, result }];

  const events = [createToolFinishedEvent(run, call, result)];
  for (const next of laterCalls) {
    if (!next.returned) break;
    events.push(createToolFinishedEvent(run, next, next.returned));
  }
  return events;
}

function endTurn(run: RunState, maxTurns: number): EventData[] {
  if (run.openCalls?.length !== 0) throw new Error(`Run ${run.id} has no turn whose calls all have results.`);
  if (run.turnCount >= maxTurns)
    return terminateRun(
      run,
      `The run reached its limit of ${maxTurns} turns without a reply. Send /retry to continue, or ask for less at a time.`,
      'run-limit',
    );
  return [{ type: 'turn.ended', runId: run.id }];
}

function completeTurn(state: SessionState, run: RunState, maxTurns: number): EventData[] {
  const ended = endTurn(run, maxTurns);
  if (ended.at(-1)!.type === 'run.ended') return ended;

  if (run.task?.name === 'call') return [...ended, ...finishRun(run, NOTICES.callEnded)];

  const steered = drainMailbox(state, run);
  return [...ended, ...(steered.length > 0 || run.unanswered.length > 0 ? steered : finishRun(run))];
}

export function drainMailbox(state: SessionState, run: RunState): EventData[] {
  const messageIds = getSteerableMessages(state, run).map(({ id }) => id);
  const contextIds = run.task ? undefined : getContextIds(state, run.tools);
  // Context joins a run that continues anyway, and never prolongs one.
  if (messageIds.length === 0 && !(contextIds && run.unanswered.length > 0)) return [];
  const summary = messageIds.length > 0 ? formatRunSummary(run, state.summaries) : undefined;
  return [{ type: 'messages.steered', runId: run.id, messageIds, contextIds, summary }];
}

/** Only a task's command can be left unanswered by a successful run. */
function finishRun(run: RunState, notice: string = NOTICES.noAnswer): EventData[] {
  if (!run.task && run.unanswered.length > 0) throw new Error(`Run ${run.id} cannot finish before it has replied.`);
  return [
    ...cancelApprovals(run),
    ...settleMessages(run.unanswered, 'handled', notice),
    { type: 'run.ended', runId: run.id, outcome: 'completed', usage: run.usage, model: run.model },
  ];
}

function getOpenCall(run: RunState, callId: string): OpenCall {
  const call = run.openCalls?.find(({ id }) => id === callId);
  if (!call || call.returned) throw new Error(`Run ${run.id} has no open tool call "${callId}".`);
  return call;
}
