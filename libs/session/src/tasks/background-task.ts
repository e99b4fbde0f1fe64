// A session's tasks. Each is the work of a child session, so it has a run's lease, take-over and tenant limits.
import { CommandRejectedError } from '../errors.js';
import type { EventData, EventOf, ToolCall, ToolResult } from '../events.js';
import { queueInternalEvent, type EventPolicy, type InternalEvent, type Origin } from '../messages/admit-message.js';
import { getTotalSize } from '../messages/attachment.js';
import { recordAsContext } from '../messages/context.js';
import { truncateText, type Sender } from '../messages/message.js';
import { formatAttachmentNote } from '../messages/reply-files.js';
import { RESERVED_ID_PREFIXES } from '../messages/reserved-ids.js';
import type { ToolGrant } from '../messages/tool-grant.js';
import type { Usage } from '../runs/usage.js';
import type { Approval, SessionState } from '../state.js';
import { cancelTaskApprovals, evolveTaskApprovals, mirrorApprovalEvent, type ApprovalEvent } from './task-approvals.js';

export const MAX_OPEN_TASKS = 20;
/** Lower, because the levels of delegation multiply it. */
const MAX_OPEN_CHILD_TASKS = 5;
const MAX_PROGRESS_CHARS = 1000;

/** A call to a tool, or a request to an agent with the tools that it may use. */
export type TaskInput = { call: ToolCall; senders: Sender[] } | { agent: string; text: string; tools?: ToolGrant };

export interface TaskResult extends Pick<ToolResult, 'attachments' | 'images'> {
  outcome: ToolResult['outcome'] | 'timeout' | 'cancelled';
  text: string;
}

export interface BackgroundTask {
  id: string;
  /** That of the tool whose call started it. */
  name: string;
  /** Present if it is delegated. */
  agent?: string;
  startedAt: number;
  timeoutMs: number;
  /** Absent while it waits for a worker. */
  expiresAt?: number;
  progress?: string;
  /** The pending requests of its child session, and the `seq` there of the last one. */
  approvals?: readonly Approval[];
  lastChildRequest?: number;
  origin: Origin;
}

/** What a child session tells its parent. It has no effect once the task has ended. */
export type TaskReport = { taskId: string } & (
  | { type: 'running' }
  | { type: 'progress'; text: string }
  | { type: 'approval'; event: ApprovalEvent }
  | { type: 'result'; result: TaskResult; usage?: Usage; maxSessionBytes?: number }
);

const OUTCOME_DESCRIPTIONS: Record<TaskResult['outcome'], string> = {
  ok: 'has finished. Its result:',
  error: 'has failed:',
  timeout: 'has timed out.',
  cancelled: 'was cancelled.',
  aborted: 'was aborted.',
  skipped: 'did not run.',
  denied: 'did not run.',
  unknown: 'has ended with an unknown outcome.',
};

export const findTask = ({ tasks }: SessionState, id: string): BackgroundTask | undefined =>
  tasks?.find((task) => task.id === id);

export function getTask(state: SessionState, id: string): BackgroundTask {
  const task = findTask(state, id.trim().toLowerCase());
  if (!task) throw new CommandRejectedError('not-found', `No task with the id ${JSON.stringify(id)} is running.`);
  return task;
}

export function assertTaskCapacity({ tasks = [], parent }: SessionState): void {
  const limit = parent ? MAX_OPEN_CHILD_TASKS : MAX_OPEN_TASKS;
  if (tasks.length >= limit)
    throw new CommandRejectedError('queue-full', `${limit} tasks are running, which is the limit.`);
}

export function decideTaskReport(
  state: SessionState,
  report: TaskReport,
  policy: EventPolicy,
  now: number,
): EventData[] {
  const { taskId } = report;
  const task = findTask(state, taskId);
  if (!task) return [];
  if (report.type === 'result')
    return endTask(state, task, limitResultFiles(state, report.result, report.maxSessionBytes), policy, report.usage);
  if (report.type === 'approval') return mirrorApprovalEvent(task, report.event);
  if (report.type === 'running')
    return task.expiresAt ? [] : [{ type: 'task.running', taskId, expiresAt: now + task.timeoutMs }];
  return [{ type: 'task.progressed', taskId, text: truncateText(report.text, MAX_PROGRESS_CHARS) }];
}

/** The child has checked its files only against its own session's limit. */
function limitResultFiles(state: SessionState, result: TaskResult, maxSessionBytes = Infinity): TaskResult {
  const { outcome, text, attachments = [], images = [] } = result;
  const byteCount = getTotalSize([...attachments, ...images]);
  if (byteCount === 0 || (state.attachmentBytes ?? 0) + byteCount <= maxSessionBytes) return result;
  const cause = `the session's files would pass ${maxSessionBytes} bytes (limits.attachments.sessionBytes)`;
  return { outcome, text: `${text}\n[Its files were discarded and will not be sent, because ${cause}.]` };
}

export function expireTask(state: SessionState, id: string, policy: EventPolicy): EventData[] {
  const task = findTask(state, id)!;
  const text = `It was aborted after ${task.timeoutMs} ms, and may have taken effect.`;
  return endTask(state, task, { outcome: 'timeout', text }, policy);
}

/** A person's cancellation. The model reads of it in its next run. */
export function cancelTask(task: BackgroundTask): EventData[] {
  const event = createResultEvent(task, { outcome: 'cancelled', text: 'It may have taken effect.' });
  return [
    ...discardTasks([task]),
    { type: 'message.received', kind: 'event', commands: false, mode: 'steer', wake: false, ...event },
    recordAsContext(event.messageId),
  ];
}

/** A cancellation that the model need not be told of. */
export const discardTasks = (tasks: readonly BackgroundTask[] = []): EventData[] =>
  tasks.flatMap((task) => closeTask(task, { outcome: 'cancelled' }));

const closeTask = (
  task: BackgroundTask,
  { outcome, attachments }: Omit<TaskResult, 'text'>,
  childUsage?: Usage,
): EventData[] => [
  ...cancelTaskApprovals(task),
  { type: 'task.ended', taskId: task.id, outcome, childUsage, attachments },
];

const endTask = (
  state: SessionState,
  task: BackgroundTask,
  result: TaskResult,
  policy: EventPolicy,
  childUsage?: Usage,
): EventData[] => [
  ...closeTask(task, result, childUsage),
  ...queueInternalEvent(state, createResultEvent(task, result), task.origin, policy),
];

export const getResultMessageId = (taskId: string): string => RESERVED_ID_PREFIXES.task + taskId;

function createResultEvent({ id, name, agent }: BackgroundTask, result: TaskResult): InternalEvent {
  const { outcome, text, attachments, images } = result;
  // A tool's result has the note already.
  const note = agent && attachments ? `\n${formatAttachmentNote(attachments)}` : '';
  return {
    messageId: getResultMessageId(id),
    taskId: id,
    text: `Task ${id} (${name}) ${OUTCOME_DESCRIPTIONS[outcome]}\n${text}${note}`,
    ...(images && { attachments: images }),
  };
}

export function evolveTasks(
  { tasks = [] }: SessionState,
  event: EventOf<'task.started' | 'task.running' | 'task.progressed' | 'task.ended'> | ApprovalEvent,
): readonly BackgroundTask[] {
  const updateTask = (change: Partial<BackgroundTask>): BackgroundTask[] =>
    tasks.map((task) => (task.id === event.taskId ? { ...task, ...change } : task));
  switch (event.type) {
    case 'task.started': {
      const { taskId: id, name, input, timeoutMs, origin, at: startedAt } = event;
      return [...tasks, { id, name, agent: 'agent' in input ? input.agent : undefined, startedAt, timeoutMs, origin }];
    }
    case 'task.running':
      return updateTask({ expiresAt: event.expiresAt });
    case 'task.progressed':
      return updateTask({ progress: event.text });
    case 'approval.requested':
    case 'approval.decided':
      return tasks.map((task) => (task.id === event.taskId ? { ...task, ...evolveTaskApprovals(task, event) } : task));
    case 'task.ended':
      return tasks.filter(({ id }) => id !== event.taskId);
  }
}
