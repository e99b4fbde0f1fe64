import { chainDecisions } from '../chain-decisions.js';
import { CommandRejectedError } from '../errors.js';
import type { EventData, EventOf } from '../events.js';
import { recordAsContext } from '../messages/context.js';
import { isSameAuthor } from '../messages/message.js';
import { NOTICES, settleMessages } from '../messages/notices.js';
import { receiveMessage, type InboundMessage, type MessagePolicy } from '../messages/receive-message.js';
import { canUseCommand, type Role } from '../messages/role.js';
import { assertRouteCapacity } from '../outbox/create-deliveries.js';
import { stopSession } from '../runs/terminate-run.js';
import type { SessionState, WaitingMessage } from '../state.js';
import { getResultMessageId } from '../tasks/background-task.js';
import { getClearedSeq } from './rewind.js';
import type { RewindPlan } from './rewind-planner.js';

/** The history has changed since the plan was made. */
export class StaleRewindPlanError extends CommandRejectedError {
  constructor() {
    super('conflict', 'The conversation changed while it was being rewound. Try again.');
  }
}

/** Rewinds the history, and queues the message that replaces the rest of it. */
export function receiveReplacement(
  state: SessionState,
  message: InboundMessage,
  plan: RewindPlan,
  policy: MessagePolicy,
  now: number,
): EventData[] {
  assertPlanIsCurrent(state, plan);
  assertRouteCapacity(state, message);
  if (!plan.isUnrestricted) assertRewindAllowed(state, message, plan, policy.role);
  const steps = [
    (current: SessionState) => rewindHistory(current, plan),
    (current: SessionState) => receiveMessage(current, message, policy, now),
  ];
  return chainDecisions(state, now, steps, (current, decideStep) => decideStep(current));
}

function assertPlanIsCurrent(state: SessionState, plan: RewindPlan): void {
  const { seq, lastInputSeq = 0, waiting, context = [] } = state;
  const { checkedSeq, messageSeq, fromSeq } = plan;
  const isUnplanned = (message: WaitingMessage): boolean => message.seq > checkedSeq;
  if (
    seq < checkedSeq ||
    lastInputSeq > checkedSeq ||
    messageSeq < getClearedSeq(state) ||
    context.some(isUnplanned) ||
    waiting.some((message) => message.taskId && isUnplanned(message)) ||
    (fromSeq === undefined && getCancelledMessages(state, plan).some(({ offered }) => offered))
  )
    throw new StaleRewindPlanError();
}

/** If nothing from the message on has entered the history, earlier messages keep their place and their run. */
const getCancelledMessages = ({ waiting }: SessionState, { fromSeq, messageSeq }: RewindPlan): WaitingMessage[] =>
  waiting.filter(({ seq, kind }) => !kind && (fromSeq !== undefined || seq >= messageSeq));

function assertRewindAllowed(state: SessionState, message: InboundMessage, plan: RewindPlan, role: Role): void {
  const stopsRun = plan.fromSeq !== undefined;
  const endedMessages = [...getCancelledMessages(state, plan), ...((stopsRun && state.run?.unanswered) || [])];
  // A summary does not record its senders' ids.
  const endsOtherWork =
    endedMessages.some((other) => !other.kind && !isSameAuthor(other, message)) ||
    (stopsRun && state.summaries.length > 0);
  if ((plan.replacesOtherAuthors || endsOtherWork) && !canUseCommand(role, 'new'))
    throw new CommandRejectedError('forbidden', "Rewinding past another sender's message takes the right to /new.");
  if (endsOtherWork && !canUseCommand(role, 'stop'))
    throw new CommandRejectedError('forbidden', NOTICES.endsOtherSendersWork);
}

function rewindHistory(state: SessionState, plan: RewindPlan): EventData[] {
  const { messageId, messageIds, fromSeq } = plan;
  if (fromSeq !== undefined) {
    const leavesOpenRequest = plan.leavesOpenRequest || undefined;
    return [
      ...stopSession(state),
      { type: 'history.rewound', messageId, fromSeq, messageIds, leavesOpenRequest },
      ...plan.taskResults.flatMap((result, index) => repeatTaskResult(result, `${state.seq}.${index}`)),
    ];
  }
  const withdrawn = getCancelledMessages(state, plan);
  return [
    ...settleMessages(withdrawn, 'cancelled', NOTICES.withdrawn),
    {
      type: 'history.rewound',
      messageId,
      fromSeq: state.seq + withdrawn.length + 1,
      messageIds: [...new Set([...messageIds, ...withdrawn.map(({ id }) => id)])],
    },
  ];
}

/** Otherwise the model would wait for a result that has already come. */
function repeatTaskResult(
  { taskId, text, sender, route, tools, attachments }: EventOf<'message.received'>,
  idSuffix: string,
): EventData[] {
  const messageId = `${getResultMessageId(taskId!)}:${idSuffix}`;
  const content = {
    taskId,
    text,
    sender,
    route,
    tools,
    attachments,
    reusesAttachments: attachments && (true as const),
  };
  return [
    { type: 'message.received', messageId, kind: 'event', commands: false, mode: 'steer', wake: false, ...content },
    recordAsContext(messageId),
  ];
}
