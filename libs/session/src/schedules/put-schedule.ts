import type { EventData } from '../events.js';
import type { Origin } from '../messages/admit-message.js';
import { applyPolicy, type MessagePolicy } from '../messages/receive-message.js';
import { assertModeAllowed, canUseCommand } from '../messages/role.js';
import type { SessionState } from '../state.js';
import { saveSchedule, type Schedule } from './schedule.js';

/** A schedule as a caller makes it. */
export type ScheduleRequest = Omit<Schedule, 'origin'> & Pick<Origin, 'sender' | 'route' | 'via'>;

/** The schedule gets the rights that a message with `policy` would have now. */
export function putSchedule(state: SessionState, request: ScheduleRequest, policy: MessagePolicy): EventData[] {
  const { sender, route, via, ...fields } = request;
  assertModeAllowed(policy.role, fields.mode);
  const { grant, ownership } = applyPolicy(state, policy);
  const cannotApprove = !canUseCommand(policy.role, 'approve') || undefined;
  const origin = { sender, route, via, ...grant, cannotApprove, agents: policy.keyAgents };
  const [saved] = saveSchedule(state, { ...fields, origin });
  return [{ ...saved!, ...ownership }];
}
