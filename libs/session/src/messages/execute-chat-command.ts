// The commands that take effect at once, and answer with a notice.
import type { ApprovalCommand } from '../approvals/approval.js';
import type { CommandTask, EventData } from '../events.js';
import { describeTasks } from '../projections/describe-background-work.js';
import { stopSession } from '../runs/terminate-run.js';
import type { SessionState } from '../state.js';
import { cancelTask, discardTasks, findTask } from '../tasks/background-task.js';
import type { ChatCommand, RetryCommand } from './chat-command.js';
import { describeRun, describeSettings, describeStopResult, describeWaitingMessages, NOTICES } from './notices.js';
import type { QueueSettings } from './settings.js';

export interface ChatCommandResult {
  events?: EventData[];
  notice: string;
}

export function executeChatCommand(
  state: SessionState,
  command: Exclude<ChatCommand, CommandTask | ApprovalCommand | RetryCommand>,
  defaults: QueueSettings,
  now: number,
): ChatCommandResult {
  const changeSettings = (settings: Partial<QueueSettings>): ChatCommandResult => ({
    events: [{ type: 'settings.changed', settings }],
    notice: describeSettings({ ...defaults, ...settings }),
  });
  switch (command.name) {
    case 'stop':
      return { events: stopSession(state), notice: describeStopResult(state) };
    case 'new':
      return {
        events: [...stopSession(state), ...discardTasks(state.tasks), { type: 'history.cleared' }],
        notice: NOTICES.newHistory,
      };
    case 'tasks':
      return executeTasksCommand(state, command, now);
    case 'status':
      return { notice: `${describeRun(state, now)} ${describeWaitingMessages(state)}` };
    case 'steer':
      return { notice: NOTICES.steerUsage };
    case 'queue':
      if (command.action === 'reject') return { notice: command.problem };
      if (command.action === 'set') return changeSettings({ ...state.settings, ...command.settings });
      if (command.action === 'reset') return changeSettings({});
      return { notice: `${describeSettings({ ...defaults, ...state.settings })} ${describeWaitingMessages(state)}` };
  }
}

function executeTasksCommand(
  state: SessionState,
  { cancelledId, isInvalid }: ChatCommand & { name: 'tasks' },
  now: number,
): ChatCommandResult {
  if (isInvalid) return { notice: NOTICES.tasksUsage };
  if (cancelledId === undefined) return { notice: describeTasks(state.tasks, now) };
  const task = findTask(state, cancelledId.toLowerCase());
  if (!task) return { notice: `No such task is running. ${NOTICES.tasksUsage}` };
  return { events: cancelTask(task), notice: `Cancelled task ${task.id}.` };
}
