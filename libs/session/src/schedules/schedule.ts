// Events that a session queues for itself at set times.
import { CommandRejectedError } from '../errors.js';
import type { EventData, EventOf } from '../events.js';
import {
  getLatestAddress,
  MAX_CHAIN_LENGTH,
  queueInternalEvent,
  type EventPolicy,
  type Origin,
} from '../messages/admit-message.js';
import type { Mode } from '../messages/message.js';
import { RESERVED_ID_PREFIXES } from '../messages/reserved-ids.js';
import { hasFullOutbox } from '../outbox/create-deliveries.js';
import type { SessionState } from '../state.js';

export const MAX_SCHEDULES = 100;
export const MAX_SCHEDULE_TEXT_CHARS = 10_000;

export interface Recurrence {
  cron: string;
  timeZone: string;
}

/** Without `cron`, it fires once. */
export interface Schedule extends Partial<Recurrence> {
  id: string;
  text: string;
  /** Absent to follow the session's mode. */
  mode?: Mode;
  nextAt: number;
  origin: Origin;
}

export interface SchedulePolicy extends EventPolicy {
  /** The first occurrence after `afterMs`, if there is one. */
  getNextOccurrence(recurrence: Recurrence, afterMs: number): number | undefined;
}

export const findSchedule = ({ schedules }: SessionState, id: string): Schedule | undefined =>
  schedules?.find((schedule) => schedule.id === id);

/** Adds or replaces a schedule. With an unchanged recurrence it keeps its next time, so a repeated save skips nothing. */
export function saveSchedule(state: SessionState, schedule: Schedule): EventData[] {
  const previous = findSchedule(state, schedule.id);
  if (!previous && (state.schedules?.length ?? 0) >= MAX_SCHEDULES)
    throw new CommandRejectedError('queue-full', `The session has ${MAX_SCHEDULES} schedules, which is the limit.`);
  const isSameRecurrence = previous?.cron && previous.cron === schedule.cron && previous.timeZone === schedule.timeZone;
  return [{ type: 'schedule.saved', schedule: isSameRecurrence ? { ...schedule, nextAt: previous.nextAt } : schedule }];
}

export function deleteSchedule(state: SessionState, scheduleId: string): EventData[] {
  if (findSchedule(state, scheduleId)) return [{ type: 'schedule.deleted', scheduleId }];
  throw new CommandRejectedError('not-found', `The session has no schedule ${JSON.stringify(scheduleId)}.`);
}

/** Occurrences that were missed, or that come while the last one still waits or their route's outbox is full, become one. */
export function fireSchedule(
  state: SessionState,
  { id: scheduleId, text, mode, cron, timeZone, nextAt: dueAt, origin }: Schedule,
  policy: SchedulePolicy,
  now: number,
): EventData[] {
  // Every further occurrence of a stopped chain's reminder would be stopped too.
  const repeats = cron && timeZone && (origin.chainLength ?? 0) <= MAX_CHAIN_LENGTH;
  const nextAt = repeats ? policy.getNextOccurrence({ cron, timeZone }, now) : undefined;
  const fired: EventData = { type: 'schedule.fired', scheduleId, dueAt, nextAt };
  const isLastWaiting = state.waiting.some((message) => message.scheduleId === scheduleId);
  if (isLastWaiting || hasFullOutbox(state, origin.route ? origin : getLatestAddress(state))) return [fired];
  const messageId = RESERVED_ID_PREFIXES.schedule + (state.seq + 1);
  return [fired, ...queueInternalEvent(state, { messageId, text, mode, scheduleId }, origin, policy)];
}

export function evolveSchedules(
  { schedules = [] }: SessionState,
  event: EventOf<'schedule.saved' | 'schedule.deleted' | 'schedule.fired'>,
): Partial<SessionState> {
  if (event.type === 'schedule.saved')
    return { schedules: [...schedules.filter(({ id }) => id !== event.schedule.id), event.schedule] };
  const nextAt = event.type === 'schedule.fired' ? event.nextAt : undefined;
  return {
    schedules: schedules.flatMap((schedule) => {
      if (schedule.id !== event.scheduleId) return schedule;
      return nextAt === undefined ? [] : { ...schedule, nextAt };
    }),
  };
}
