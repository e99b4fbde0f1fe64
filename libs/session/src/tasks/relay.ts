// Commands that one session has yet to send to another. They are state in the log, so a worker sends each at least once.
import type { EventData, EventOf } from '../events.js';
import { RESERVED_ID_PREFIXES } from '../messages/reserved-ids.js';
import type { SessionState } from '../state.js';
import { findTask, type TaskReport } from './background-task.js';
import { getTaskResult, hasFinishedTask, type ChildMessage, type ChildStart } from './child-session.js';
import { type ApprovalEvent, type RelayedDecision } from './task-approvals.js';

/** Each is idempotent. */
export type ChildCommand =
  | { type: 'startChild'; start: ChildStart }
  | { type: 'steerChild'; message: ChildMessage }
  | { type: 'applyParentDecision'; decision: RelayedDecision }
  | { type: 'cancelAll' };

/** `seq` is that of the event that caused it. A child's result has `RESULT_SEQ`. */
export interface Relay {
  seq: number;
  toChild?: { taskId: string; command: ChildCommand };
  toParent?: TaskReport;
}

const RESULT_SEQ = 0;

/** Relays are sent in order, and a child's result last. */
export function getNextRelay(state: SessionState): Relay | undefined {
  const { relays, parent } = state;
  if (relays?.length) return relays[0];
  if (!parent || parent.isReported || !hasFinishedTask(state)) return undefined;
  const attachments = state.replyFiles?.map(({ attachment }) => attachment);
  const result = { ...getTaskResult(parent), attachments };
  return {
    seq: RESULT_SEQ,
    toParent: { type: 'result', taskId: parent.taskId, result, usage: state.usage?.total },
  };
}

export const completeRelay = (state: SessionState, relaySeq: number): EventData[] =>
  getNextRelay(state)?.seq === relaySeq ? [{ type: 'relay.completed', relaySeq }] : [];

export function evolveCompletedRelay(
  state: SessionState,
  { relaySeq }: EventOf<'relay.completed'>,
): Partial<SessionState> {
  if (relaySeq === RESULT_SEQ) return { parent: { ...state.parent!, result: undefined, isReported: true } };
  return { relays: state.relays!.slice(1) };
}

export function evolveRelays(
  state: SessionState,
  event: EventOf<'task.started' | 'task.steered' | 'task.ended'>,
): SessionState['relays'] {
  const command = createChildCommand(state, event);
  return command
    ? [...(state.relays ?? []), { seq: event.seq, toChild: { taskId: event.taskId, command } }]
    : state.relays;
}

/** A child reports each request and decision to its parent, and a parent passes a person's decision to the child. */
export function evolveApprovalRelays(state: SessionState, event: ApprovalEvent): SessionState['relays'] {
  const { parent } = state;
  const toChild = event.type === 'approval.decided' ? createDecisionCommand(state, event) : undefined;
  const toParent = parent && ({ type: 'approval', taskId: parent.taskId, event } as const);
  return toChild || toParent ? [...(state.relays ?? []), { seq: event.seq, toChild, toParent }] : state.relays;
}

function createDecisionCommand(
  state: SessionState,
  { taskId, request, decision, sender, reason }: EventOf<'approval.decided'>,
): Relay['toChild'] {
  if (!taskId || (decision !== 'approved' && decision !== 'denied')) return undefined;
  const { childRequest } = findTask(state, taskId)!.approvals!.find(({ seq }) => seq === request)!;
  return {
    taskId,
    command: { type: 'applyParentDecision', decision: { request: childRequest!, decision, sender, reason } },
  };
}

function createChildCommand(
  { agent, tenant, historyId, parent }: SessionState,
  event: EventOf<'task.started' | 'task.steered' | 'task.ended'>,
): ChildCommand | undefined {
  const { taskId, seq } = event;
  if (event.type === 'task.ended')
    return event.outcome === 'cancelled' || event.outcome === 'timeout' ? { type: 'cancelAll' } : undefined;
  if (event.type === 'task.steered') {
    const id = `${RESERVED_ID_PREFIXES.task}${taskId}:${seq}`;
    return {
      type: 'steerChild',
      message: { id, text: event.text, sender: event.sender, tools: event.tools, agents: event.agents },
    };
  }
  const { input, timeoutMs, origin } = event;
  const toolCall = 'call' in input ? { ...input, historyId: historyId!, timeoutMs } : undefined;
  const link = { taskId, depth: (parent?.depth ?? 0) + 1, toolCall, contextRefs: origin.contextRefs };
  const { sender, route, tools, agents } = origin;
  return { type: 'startChild', start: { link, input, agent, tenant, sender, route, tools, agents } };
}
