// Tool calls whose whole effect is on the session. Each is one decision with its result, so it happens exactly once.
import { CommandRejectedError } from '../errors.js';
import type { EventData, ToolResult } from '../events.js';
import type { Origin } from '../messages/admit-message.js';
import { assertAgentAllowed, intersectAgents } from '../messages/agent-selection.js';
import { isSameRoute } from '../messages/message.js';
import { getRunContextRefs } from '../messages/private-context.js';
import { isGrantSuperset, type ToolGrant } from '../messages/tool-grant.js';
import { describeSchedule, describeTasks } from '../projections/describe-background-work.js';
import { deleteSchedule, saveSchedule, type Schedule } from '../schedules/schedule.js';
import { getRunSenders, type OpenCall, type RunState, type SessionState } from '../state.js';
import { assertTaskCapacity, discardTasks, getTask, type BackgroundTask } from './background-task.js';
import { MAX_DELEGATION_DEPTH } from './child-session.js';

export type SessionAction =
  | { type: 'startTask'; taskId: string; timeoutMs: number; delegation?: Delegation }
  | { type: 'steerTask'; taskId: string; text: string; getTools(agent: string): ToolGrant }
  | { type: 'cancelTask'; taskId: string }
  | { type: 'listTasks' | 'listSchedules' }
  | { type: 'saveSchedule'; schedule: Omit<Schedule, 'origin'>; withoutShell?: true }
  | { type: 'deleteSchedule'; scheduleId: string };

interface Delegation {
  agent: string;
  text: string;
  tools?: ToolGrant;
}

interface ActionOutcome {
  events?: EventData[];
  text: string;
}

/** A rejected action has no events, and its error is the call's result. */
export function decideSessionAction(
  state: SessionState,
  call: OpenCall,
  action: SessionAction,
  now: number,
): { events: EventData[]; result: ToolResult } {
  try {
    const { events = [], text } = applyAction(state, call, action, now);
    return { events, result: { outcome: 'ok', text } };
  } catch (error) {
    if (!(error instanceof CommandRejectedError)) throw error;
    return { events: [], result: { outcome: 'error', text: error.message } };
  }
}

function applyAction(state: SessionState, call: OpenCall, action: SessionAction, now: number): ActionOutcome {
  const run = state.run!;
  const schedules = state.schedules?.filter((schedule) => canManage(run, schedule)) ?? [];
  switch (action.type) {
    case 'startTask':
      return startTask(state, call, action);
    case 'steerTask': {
      const { id: taskId, agent } = getManagedTask(state, action.taskId);
      if (!agent)
        throw new CommandRejectedError('invalid', `Task ${taskId} is a tool's call, which takes no messages.`);
      const { agents, sender } = createOrigin(run);
      assertAgentAllowed(agent, agents);
      const steered: EventData = {
        type: 'task.steered',
        taskId,
        text: action.text,
        sender,
        tools: action.getTools(agent),
        agents,
      };
      return { events: [steered], text: `The agent gets the message at its next step, unless it finishes first.` };
    }
    case 'cancelTask':
      return { events: discardTasks([getManagedTask(state, action.taskId)]), text: 'The task is cancelled.' };
    case 'listTasks':
      return {
        text: describeTasks(
          state.tasks?.filter((task) => canManage(run, task)),
          now,
        ),
      };
    case 'listSchedules':
      return { text: schedules.map(describeSchedule).join('\n') || 'There are no reminders.' };
    case 'saveSchedule': {
      if (state.parent) throw new CommandRejectedError('forbidden', 'A delegated task cannot set reminders.');
      const schedule = { ...action.schedule, origin: { ...createOrigin(run), withoutShell: action.withoutShell } };
      return { events: saveSchedule(state, schedule), text: `Set: ${describeSchedule(schedule)}` };
    }
    case 'deleteSchedule':
      return { events: deleteSchedule({ ...state, schedules }, action.scheduleId), text: 'The reminder is cancelled.' };
  }
}

function startTask(
  state: SessionState,
  { id: callId, name, arguments: args }: OpenCall,
  { taskId, timeoutMs, delegation }: SessionAction & { type: 'startTask' },
): ActionOutcome {
  const run = state.run!;
  const origin = { ...createOrigin(run), contextRefs: getRunContextRefs(state) };
  assertTaskCapacity(state);
  if (delegation) assertAgentAllowed(delegation.agent, origin.agents);
  if (delegation && (state.parent?.depth ?? 0) >= MAX_DELEGATION_DEPTH) {
    const message = `Work can be delegated at most ${MAX_DELEGATION_DEPTH} levels deep. Do it yourself.`;
    throw new CommandRejectedError('forbidden', message);
  }
  const input = delegation ?? { call: { id: callId, name, arguments: args }, senders: getRunSenders(run) };
  return {
    events: [{ type: 'task.started', runId: run.id, taskId, callId, name, input, timeoutMs, origin }],
    text: `Started task ${taskId} in the background. Its result will arrive as an event, so do not wait or poll for it.`,
  };
}

function createOrigin(run: RunState): Origin {
  const { route, via, tools, unanswered, chainLength = 0 } = run;
  const [sender, otherSender] = getRunSenders(run);
  const cannotApprove = unanswered.every((message) => message.cannotApprove) || undefined;
  const agents = intersectAgents(unanswered.map((message) => message.agents));
  return {
    sender: otherSender ? undefined : sender,
    route,
    via,
    tools,
    cannotApprove,
    agents,
    chainLength: chainLength + 1,
  };
}

/** A run reaches only what the agent made on its route, and with no more tools than the run has. */
const canManage = (run: RunState, { origin }: { origin: Origin }): boolean =>
  origin.chainLength !== undefined && isSameRoute(origin.route, run.route) && isGrantSuperset(run.tools, origin.tools);

const getManagedTask = (state: SessionState, id: string): BackgroundTask =>
  getTask({ ...state, tasks: state.tasks?.filter((task) => canManage(state.run!, task)) }, id);
