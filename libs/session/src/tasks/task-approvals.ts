// A child's approval requests are repeated in its parent, where the people are. The child's own record decides.
import { createClosingEvent, getOpenApprovals } from '../approvals/approval.js';
import type { EventData, EventOf } from '../events.js';
import type { SessionState } from '../state.js';
import type { BackgroundTask } from './background-task.js';

/** `request` is a `seq` in the child session. */
export type RelayedDecision = Pick<EventOf<'approval.decided'>, 'request' | 'decision' | 'sender' | 'reason'>;

export type ApprovalEvent = EventOf<'approval.requested' | 'approval.decided'>;

/** In the parent. Idempotent. */
export function mirrorApprovalEvent(task: BackgroundTask, event: ApprovalEvent): EventData[] {
  if (event.type === 'approval.decided') {
    const approval = task.approvals?.find(({ childRequest }) => childRequest === event.request);
    const { decision, sender, reason } = event;
    return approval ? [{ ...createClosingEvent(undefined, approval, decision), sender, reason }] : [];
  }
  const { seq: childRequest, callId, name, args, expiresAt } = event;
  if (childRequest <= (task.lastChildRequest ?? 0)) return [];
  const { id: taskId, origin } = task;
  // The prefix keeps it apart from the calls of the parent's own run.
  const call = { callId: `${taskId}:${callId}`, name, args };
  return [{ type: 'approval.requested', taskId, childRequest, ...call, expiresAt, route: origin.route }];
}

/** In the child. It has no effect once the request is closed. */
export function applyParentDecision(
  state: SessionState,
  { request, decision, sender, reason }: RelayedDecision,
  now: number,
): EventData[] {
  const approval = getOpenApprovals(state, now).find(({ seq }) => seq === request);
  return approval ? [{ ...createClosingEvent(state.run, approval, decision), sender, reason }] : [];
}

export const cancelTaskApprovals = ({ approvals = [] }: BackgroundTask): EventData[] =>
  approvals.map((approval) => createClosingEvent(undefined, approval, 'cancelled'));

export function evolveTaskApprovals(
  { id: taskId, approvals = [] }: BackgroundTask,
  event: ApprovalEvent,
): Partial<BackgroundTask> {
  if (event.type === 'approval.decided') return { approvals: approvals.filter(({ seq }) => seq !== event.request) };
  const { seq, callId, name, args, expiresAt } = event;
  const childRequest = event.childRequest!;
  return {
    approvals: [...approvals, { seq, callId, name, args, expiresAt, taskId, childRequest }],
    lastChildRequest: childRequest,
  };
}
