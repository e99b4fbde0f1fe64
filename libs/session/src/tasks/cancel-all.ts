import type { EventData } from '../events.js';
import { NOTICES, settleMessages } from '../messages/notices.js';
import { stopSession } from '../runs/terminate-run.js';
import type { SessionState } from '../state.js';
import { discardTasks } from './background-task.js';

/** A stop that also ends what outlives one: tasks, schedules and scheduled messages. */
export const cancelAll = (state: SessionState): EventData[] => [
  ...stopSession(state),
  ...discardTasks(state.tasks),
  ...settleMessages(state.scheduled ?? [], 'cancelled', NOTICES.stopped),
  ...(state.schedules ?? []).map(({ id }): EventData => ({ type: 'schedule.deleted', scheduleId: id })),
];
