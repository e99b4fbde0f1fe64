import { CommandRejectedError } from '../errors.js';
import type { Decision, EventOf, EventData } from '../events.js';
import { truncateText, type Sender } from '../messages/message.js';
import { canUseCommand, type Role } from '../messages/role.js';
import { allowsTool } from '../messages/tool-grant.js';
import type { Address } from '../outbox/outbox.js';
import type { Approval, RunState, SessionState } from '../state.js';

type DecisionEvent = Extract<EventData, { type: 'approval.decided' }>;

const MAX_ARGUMENT_CHARS = 1500;
const MAX_LISTED_CALLS = 10;
const REFUSAL_NOTICE = 'You are not allowed to decide on this. Someone else must approve it.';

export interface ApprovalRequest {
  callId: string;
  name: string;
  args: unknown;
}

/** A person's decision. It applies to the request that matches both `callId` and `request`, where given. */
export interface ApprovalDecisionInput {
  callId?: string;
  /** The `seq` of the `approval.requested` event. A model may reuse a call's id, but this never repeats. */
  request?: number;
  approve: boolean;
  reason?: string;
  sender?: Sender;
}

export const getPendingApprovals = (run?: RunState): Approval[] =>
  run?.approvals?.filter(({ decision }) => !decision) ?? [];

/** Those of the run, and those of the tasks. */
export const getSessionApprovals = ({ run, tasks = [] }: Pick<SessionState, 'run' | 'tasks'>): Approval[] => [
  ...getPendingApprovals(run),
  ...tasks.flatMap(({ approvals = [] }) => approvals),
];

/** A request is closed from its expiry, even if no worker has recorded that yet. */
export const getOpenApprovals = (state: SessionState, now: number): Approval[] =>
  getSessionApprovals(state).filter(({ taskId, expiresAt }) => expiresAt > now && (taskId || !state.run!.abortReason));

/** Where the outcome of a decision is answered. */
export const getApprovalAddresses = ({ run, tasks = [] }: SessionState): (Partial<Address> | undefined)[] => [
  run,
  ...tasks.filter(({ approvals }) => approvals?.length).map(({ origin }) => origin),
];

export const findApproval = (run: RunState, callId: string): Approval | undefined =>
  run.approvals?.find((approval) => approval.callId === callId);

/** A model may reuse a call's id, so an earlier request remains valid only if its tool and arguments are the same. */
export function requestApproval(run: RunState, request: ApprovalRequest, expiresAt: number): EventData[] {
  const previous = findApproval(run, request.callId);
  if (previous?.name === request.name && JSON.stringify(previous.args) === JSON.stringify(request.args)) return [];
  const replaced = previous && !previous.decision ? [createClosingEvent(run, previous, 'cancelled')] : [];
  return [...replaced, { type: 'approval.requested', runId: run.id, ...request, expiresAt, route: run.route }];
}

export const expireApprovals = (run: RunState, now: number): EventData[] =>
  getPendingApprovals(run)
    .filter(({ expiresAt }) => expiresAt <= now)
    .map((approval) => createClosingEvent(run, approval, 'expired'));

export const cancelApprovals = (run: RunState): EventData[] =>
  getPendingApprovals(run).map((approval) => createClosingEvent(run, approval, 'cancelled'));

export function decideApproval(
  state: SessionState,
  input: ApprovalDecisionInput,
  role: Role,
  now: number,
): EventData[] {
  const { callId, request } = input;
  const approval = getOpenApprovals(state, now).find(
    (candidate) => candidate.callId === (callId ?? candidate.callId) && candidate.seq === (request ?? candidate.seq),
  );
  if (!approval)
    throw new CommandRejectedError('conflict', 'The call no longer waits: it is already decided, or has expired.');
  if (!canDecideApproval(role, approval))
    throw new CommandRejectedError(
      'forbidden',
      'The sender may not decide on this call. Someone else must approve it.',
    );
  return [createDecisionEvent(state.run, approval, input)];
}

export interface ApprovalCommand {
  name: 'approve';
  approve: boolean;
  /** A request's number, a call's id, or `all`. It may be left out while only one call waits. */
  selector?: string;
  reason?: string;
}

/** `/approve` and `/deny`. */
export function executeApprovalCommand(
  state: SessionState,
  { approve, selector, reason }: ApprovalCommand,
  { sender, role }: { sender?: Sender; role: Role },
  now: number,
): { events?: EventData[]; notice: string } {
  const decidable = getOpenApprovals(state, now);
  if (decidable.length === 0) return { notice: 'Nothing is waiting for approval.' };
  if (!decidable.some((candidate) => canDecideApproval(role, candidate))) return { notice: REFUSAL_NOTICE };
  const selectsAll = selector === undefined ? decidable.length === 1 : selector.toLowerCase() === 'all';
  const selected = selectsAll
    ? decidable
    : decidable.filter(({ seq, callId }) => [`${seq}`, `#${seq}`, callId].includes(selector!));
  // Words after an approval may be a condition, which cannot be enforced.
  if (selected.length === 0 || (approve && reason)) {
    const commandName = approve ? '/approve' : '/deny';
    return {
      notice: `Waiting for approval: ${formatApprovalList(decidable)}. Say which, as in ${commandName} ${decidable[0]!.seq} or ${commandName} all.`,
    };
  }
  if (!selected.every((candidate) => canDecideApproval(role, candidate))) return { notice: REFUSAL_NOTICE };
  return {
    events: selected.map((approval) => createDecisionEvent(state.run, approval, { approve, reason, sender })),
    notice: `${approve ? 'Approved' : 'Denied'} ${formatApprovalList(selected)}.`,
  };
}

/** What a run waits for, as in `approval of refund (#7)`. */
export function describePendingApprovals(run?: RunState): string | undefined {
  const pending = getPendingApprovals(run);
  return pending.length > 0 ? `approval of ${formatApprovalList(pending)}` : undefined;
}

/** The text that asks people for a decision. */
export function describeApprovalRequest({ seq, name, args }: Pick<Approval, 'seq' | 'name' | 'args'>): string {
  const json = JSON.stringify(args);
  const truncationNote = json.length > MAX_ARGUMENT_CHARS ? ` (only the start of ${json.length} characters)` : '';
  const call = `${name} with ${truncateText(json, MAX_ARGUMENT_CHARS)}${truncationNote}`;
  return `The agent asks to use ${call}. Answer /approve ${seq} or /deny ${seq}.`;
}

/** The text for senders who may not decide. It omits the arguments, which are meant for the approver. */
export const describeApprovalWait = ({ seq, name }: Pick<Approval, 'seq' | 'name'>): string =>
  `The agent asks to use ${name} (#${seq}). Someone else must approve it.`;

export function evolveApprovals(
  { approvals = [] }: RunState,
  event: EventOf<'approval.requested' | 'approval.decided'>,
): Partial<RunState> {
  if (event.type === 'approval.requested') {
    const { seq, callId, name, args, expiresAt } = event;
    const others = approvals.filter((candidate) => candidate.callId !== callId);
    return { approvals: [...others, { seq, callId, name, args, expiresAt }] };
  }
  const { callId, decision, reason } = event;
  return {
    approvals: approvals.map((candidate) =>
      candidate.callId === callId ? { ...candidate, decision, reason } : candidate,
    ),
  };
}

/** A role's `commands` list decides, if it has one. Otherwise the sender must also be allowed the tool. */
const canDecideApproval = (role: Role, { name }: Approval): boolean =>
  canUseCommand(role, 'approve') && (role.commands !== undefined || allowsTool(role.tools, name));

const createDecisionEvent = (
  run: RunState | undefined,
  approval: Approval,
  { approve, sender, reason }: ApprovalDecisionInput,
): EventData => ({
  ...createClosingEvent(run, approval, approve ? 'approved' : 'denied'),
  sender,
  reason,
});

export const createClosingEvent = (
  run: RunState | undefined,
  { callId, name, seq, taskId }: Approval,
  decision: Decision,
): DecisionEvent => ({
  type: 'approval.decided',
  ...(taskId ? { taskId } : { runId: run!.id }),
  callId,
  name,
  request: seq,
  decision,
});

function formatApprovalList(approvals: Approval[]): string {
  const labels = approvals.slice(0, MAX_LISTED_CALLS).map(({ name, seq }) => `${name} (#${seq})`);
  const omittedCount = approvals.length - labels.length;
  return labels.join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '');
}
