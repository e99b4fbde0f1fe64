// Everything in a session that happens at a set time, whether or not a run is active.
import { chainDecisions } from '../chain-decisions.js';
import type { EventData } from '../events.js';
import type { SessionState } from '../state.js';
import { expireTask } from '../tasks/background-task.js';
import { fireSchedule, findSchedule, type SchedulePolicy } from './schedule.js';
import { releaseScheduledMessage } from './scheduled-message.js';

export interface Timer {
  kind: 'scheduled' | 'schedule' | 'task';
  /** The id of its message, schedule or task. */
  id: string;
  dueAt: number;
}

type TimerSources = Pick<SessionState, 'scheduled' | 'schedules' | 'tasks'>;

export const getTimers = ({ scheduled = [], schedules = [], tasks = [] }: TimerSources): Timer[] => [
  ...scheduled.map(({ id, scheduledAt }): Timer => ({ kind: 'scheduled', id, dueAt: scheduledAt! })),
  ...schedules.map(({ id, nextAt }): Timer => ({ kind: 'schedule', id, dueAt: nextAt })),
  ...tasks.flatMap(({ id, expiresAt }): Timer[] => (expiresAt ? [{ kind: 'task', id, dueAt: expiresAt }] : [])),
];

export const hasSameTimers = (a: SessionState, b: SessionState): boolean =>
  a.scheduled === b.scheduled && a.schedules === b.schedules && a.tasks === b.tasks;

/** `Infinity` if there is no timer. */
export const getNextTimerTime = (state: TimerSources): number =>
  Math.min(...getTimers(state).map(({ dueAt }) => dueAt));

export function getNextScheduledTime(state: Omit<TimerSources, 'tasks'>): number | undefined {
  const dueAt = getNextTimerTime(state);
  return dueAt === Infinity ? undefined : dueAt;
}

export function fireTimers(state: SessionState, policy: SchedulePolicy, now: number): EventData[] {
  const dueTimers = getTimers(state)
    .filter(({ dueAt }) => dueAt <= now)
    .sort((a, b) => a.dueAt - b.dueAt);
  return chainDecisions(state, now, dueTimers, (current, { kind, id }) => {
    if (kind === 'schedule') return fireSchedule(current, findSchedule(current, id)!, policy, now);
    if (kind === 'task') return expireTask(current, id, policy);
    return releaseScheduledMessage(
      current,
      current.scheduled!.find((message) => message.id === id)!,
      policy,
    );
  });
}
