import { getSessionApprovals } from '../approvals/approval.js';
import { DEFAULT_AGENT } from '../messages/agent-selection.js';
import type { Message } from '../messages/message.js';
import type { QueueSettings } from '../messages/settings.js';
import { getTenant } from '../messages/tenant-selection.js';
import type { Delay } from '../runs/delay.js';
import type { Usage } from '../runs/usage.js';
import type { Approval, SessionState } from '../state.js';
import { getParentKey } from '../tasks/child-session.js';
import { createScheduleView, createTaskView, type ScheduleView, type TaskView } from './background-work-views.js';
import { createQueuedMessage } from './message-view.js';

/** A session as the API shows it. */
export interface SessionView {
  key: string;
  /** The `seq` of the log's last event. */
  seq: number;
  state: 'idle' | 'running';
  settings: QueueSettings;
  waiting: Message[];
  /** Each of these three is present only if it is not empty. */
  scheduled?: Message[];
  schedules?: ScheduleView[];
  tasks?: TaskView[];
  /** Present if it does a task's work. */
  parentKey?: string;
  /** The calls that wait for a person, if any do. */
  approvals?: Approval[];
  /** Present while the run waits for its model. */
  delay?: Pick<Delay, 'reason' | 'since'>;
  paused?: true;
  /** Absent for the default agent. */
  agent?: string;
  tenant: string;
  usage?: Usage;
}

const omitIfEmpty = <List extends readonly unknown[]>(list?: List): List | undefined =>
  list?.length ? list : undefined;

export function createSessionView(key: string, state: SessionState, defaults: QueueSettings): SessionView {
  const { seq, run, settings, waiting, agent, usage, paused } = state;
  const approvals = getSessionApprovals(state);
  return {
    key,
    seq,
    state: run ? 'running' : 'idle',
    settings: { ...defaults, ...settings },
    waiting: waiting.map((message) => createQueuedMessage(message.id, message)),
    scheduled: omitIfEmpty(state.scheduled)?.map((message) => ({
      ...createQueuedMessage(message.id, message),
      status: 'scheduled',
    })),
    schedules: omitIfEmpty(state.schedules)?.map(createScheduleView),
    tasks: omitIfEmpty(state.tasks)?.map((task) => createTaskView(key, task)),
    parentKey: state.parent && getParentKey(key),
    approvals: omitIfEmpty(approvals),
    delay: run?.delay?.until ? { reason: run.delay.reason, since: run.delay.since } : undefined,
    paused: paused && true,
    agent: agent === DEFAULT_AGENT ? undefined : agent,
    tenant: getTenant(state),
    usage: usage?.total,
  };
}
