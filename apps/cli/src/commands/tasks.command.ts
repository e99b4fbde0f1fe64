import { SteerqError, type Task } from '#libs/client';
import { formatTable } from '../format-table.js';
import { formatUtcTime } from '../format-time.js';
import { createClient, getSessionInfo, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { quoteText, toSafeJson } from '../sanitize.js';

export interface TasksFlags extends RemoteFlags {
  cancel?: string;
}

export const runTasksCommand = (key: string, { url, json, cancel: taskId }: TasksFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const session = createClient(url).session(key);
    const { tasks = [] } = await getSessionInfo(session);
    if (!taskId) return console.log(json ? toSafeJson({ tasks }) : formatTasks(tasks));
    if (!(await session.cancelTask(taskId)))
      throw new SteerqError(`No task with the id ${quoteText(taskId)} is running.`);
    console.log(json ? toSafeJson({ cancelled: taskId }) : `Cancelled the task ${quoteText(taskId)}.`);
  });

function formatTasks(tasks: Task[]): string {
  if (tasks.length === 0) return 'No task is running.';
  return formatTable(
    ['STARTED (UTC)', 'ID', 'STATUS', 'NAME', 'PROGRESS'],
    tasks.map(({ startedAt, id, status, name, agent, progress }) => [
      formatUtcTime(startedAt),
      id,
      status,
      agent ? `agent ${agent}` : name,
      progress && quoteText(progress),
    ]),
  );
}
