import { decideApproval, type ApprovalDecisionInput } from './approvals/approval.js';
import type { EventData, SessionEvent } from './events.js';
import type { EventPolicy } from './messages/admit-message.js';
import { editMessage, withdrawMessage } from './messages/change-message.js';
import type { Sender } from './messages/message.js';
import { dismissFailures, type FailureSelection } from './messages/open-failures.js';
import { pauseSession, recordOperatorReply, resumeSession, type OperatorReply } from './messages/pause.js';
import { receiveMessage, type InboundMessage, type MessagePolicy } from './messages/receive-message.js';
import { retryMessages, type Retry } from './messages/retry.js';
import type { Role } from './messages/role.js';
import { addDeliveryEvents } from './outbox/create-deliveries.js';
import { decideDeliveryReport, retryDeliveries, type DeliveryReport } from './outbox/outbox.js';
import { receiveReplacement } from './rewind/receive-replacement.js';
import { claimRun, type Claim } from './runs/claim-run.js';
import { addClosingFields } from './runs/close-request.js';
import { decideRunStep, type RunStep } from './runs/run-step.js';
import { stopSession } from './runs/terminate-run.js';
import { putSchedule, type ScheduleRequest } from './schedules/put-schedule.js';
import { deleteSchedule, type SchedulePolicy } from './schedules/schedule.js';
import { fireTimers } from './schedules/timers.js';
import type { SessionState } from './state.js';
import { cancelTask, decideTaskReport, getTask, type TaskReport } from './tasks/background-task.js';
import { cancelAll } from './tasks/cancel-all.js';
import { startChild, steerChild } from './tasks/child-session.js';
import { completeRelay, type ChildCommand } from './tasks/relay.js';
import { applyParentDecision } from './tasks/task-approvals.js';
import { decideTranscriptionReport, type TranscriptionReport } from './transcription/transcription.js';

export type Command =
  | { type: 'receive'; message: InboundMessage; policy: MessagePolicy }
  | { type: 'retry'; retries: readonly Retry[] }
  | { type: 'edit'; messageId: string; text: string; editor?: MessagePolicy }
  // `suppressNotice` sends no notice to the route, where the sender has just deleted the message.
  | { type: 'withdraw'; messageId: string; suppressNotice?: boolean }
  | { type: 'report'; report: DeliveryReport }
  | { type: 'retryDeliveries'; deliverySeqs: readonly number[] }
  | ({ type: 'dismissFailures' } & FailureSelection)
  | { type: 'stop' }
  | { type: 'decideApproval'; decision: ApprovalDecisionInput; role: Role }
  | { type: 'pause' | 'resume'; sender?: Sender }
  | { type: 'reply'; reply: OperatorReply }
  | { type: 'putSchedule'; schedule: ScheduleRequest; policy: MessagePolicy }
  | { type: 'deleteSchedule'; scheduleId: string }
  | { type: 'fireTimers'; policy: SchedulePolicy }
  | { type: 'cancelTask'; taskId: string }
  | { type: 'reportTask'; report: TaskReport; policy: EventPolicy }
  | { type: 'completeRelay'; relaySeq: number }
  | { type: 'reportTranscription'; report: TranscriptionReport }
  | ChildCommand
  | ({ type: 'claim' } & Claim)
  | (RunStep & { owner: string });

/** The events that a command causes. Throws `CommandRejectedError` for a sender, and `FencedError` for a worker. */
export function decide(state: SessionState, command: Command, now: number): SessionEvent[] {
  const events = addClosingFields(state, decideEvents(state, command, now));
  const allEvents = command.type === 'withdraw' && command.suppressNotice ? events : addDeliveryEvents(state, events);
  return allEvents.map((event, index) => ({ seq: state.seq + index + 1, at: now, ...event }));
}

function decideEvents(state: SessionState, command: Command, now: number): EventData[] {
  switch (command.type) {
    case 'receive': {
      const { message, policy } = command;
      return message.rewind
        ? receiveReplacement(state, message, message.rewind, policy, now)
        : receiveMessage(state, message, policy, now);
    }
    case 'retry':
      return retryMessages(state, command.retries);
    case 'report':
      return decideDeliveryReport(state, command.report);
    case 'retryDeliveries':
      return retryDeliveries(state, command.deliverySeqs);
    case 'dismissFailures':
      return dismissFailures(state, command);
    case 'edit':
      return editMessage(state, command.messageId, command.text, command.editor);
    case 'withdraw':
      return withdrawMessage(state, command.messageId);
    case 'stop':
      return stopSession(state);
    case 'decideApproval':
      return decideApproval(state, command.decision, command.role, now);
    case 'pause':
      return pauseSession(state, command.sender);
    case 'resume':
      return resumeSession(state, command.sender);
    case 'reply':
      return recordOperatorReply(state, command.reply);
    case 'putSchedule':
      return putSchedule(state, command.schedule, command.policy);
    case 'deleteSchedule':
      return deleteSchedule(state, command.scheduleId);
    case 'fireTimers':
      return fireTimers(state, command.policy, now);
    case 'cancelTask':
      return cancelTask(getTask(state, command.taskId));
    case 'reportTask':
      return decideTaskReport(state, command.report, command.policy, now);
    case 'reportTranscription':
      return decideTranscriptionReport(state, command.report, now);
    case 'completeRelay':
      return completeRelay(state, command.relaySeq);
    case 'startChild':
      return startChild(state, command.start);
    case 'steerChild':
      return steerChild(state, command.message);
    case 'applyParentDecision':
      return applyParentDecision(state, command.decision, now);
    case 'cancelAll':
      return cancelAll(state);
    case 'claim':
      return claimRun(state, command, now);
    default:
      return decideRunStep(state, command, now);
  }
}
