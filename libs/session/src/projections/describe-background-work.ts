import type { Schedule } from '../schedules/schedule.js';
import type { BackgroundTask } from '../tasks/background-task.js';

export const formatTaskName = ({ id, name, agent }: BackgroundTask): string =>
  `${id} (${agent ? `agent ${agent}` : name})`;

export function describeTasks(tasks: readonly BackgroundTask[] | undefined, now: number): string {
  return tasks?.map((task) => describeTask(task, now)).join('\n') || 'No task is running.';
}

function describeTask(task: BackgroundTask, now: number): string {
  const seconds = Math.max(0, Math.round((now - task.startedAt) / 1000));
  const progress = task.progress === undefined ? '' : `: ${JSON.stringify(task.progress)}`;
  return `${formatTaskName(task)}, ${task.expiresAt ? 'running' : 'waiting'} for ${seconds}s${progress}`;
}

export function describeSchedule({ id, text, nextAt, cron, timeZone }: Schedule): string {
  const recurrence = cron ? `, repeating "${cron}" in ${timeZone}` : '';
  return `${id}, next at ${new Date(nextAt).toISOString()}${recurrence}: ${JSON.stringify(text)}`;
}
