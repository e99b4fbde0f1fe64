import type { Mode, Route, Sender } from '../messages/message.js';
import type { Schedule } from '../schedules/schedule.js';
import type { BackgroundTask } from '../tasks/background-task.js';
import { getChildKey } from '../tasks/child-session.js';

/** A schedule as the API shows it. One without `cron` is a reminder that fires once. */
export interface ScheduleView {
  id: string;
  /** In milliseconds since the Unix epoch. */
  nextAt: number;
  cron?: string;
  timeZone?: string;
  text: string;
  mode?: Mode;
  sender?: Sender;
  route?: Route;
}

/** A task as the API shows it. */
export interface TaskView {
  id: string;
  /** That of the tool whose call started it. */
  name: string;
  /** Present if it is delegated. */
  agent?: string;
  status: 'queued' | 'running' | 'cancelled';
  startedAt: number;
  progress?: string;
  sender?: Sender;
  route?: Route;
  /** The child session that does its work. */
  sessionKey: string;
}

export function createScheduleView({ origin: { sender, route }, ...fields }: Schedule): ScheduleView {
  return { ...fields, sender, route };
}

export function createTaskView(parentKey: string, task: BackgroundTask): TaskView {
  const { id, name, agent, startedAt, expiresAt, progress, origin } = task;
  const status = expiresAt ? 'running' : 'queued';
  const sessionKey = getChildKey(parentKey, id);
  return { id, name, agent, status, startedAt, progress, sender: origin.sender, route: origin.route, sessionKey };
}
