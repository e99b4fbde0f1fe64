import { getSessionApprovals } from '../approvals/approval.js';
import { DEFAULT_AGENT } from '../messages/agent-selection.js';
import type { FailureCode, Sender } from '../messages/message.js';
import { truncateReason } from '../messages/open-failures.js';
import { DEFAULT_TENANT } from '../messages/tenant-selection.js';
import type { Delay } from '../runs/delay.js';
import { getNextScheduledTime } from '../schedules/timers.js';
import type { Approval, SessionState } from '../state.js';

/** The statuses that need an operator's attention. Each has an index. */
export const ATTENTION_STATUSES = ['failed', 'approval', 'paused', 'undelivered', 'delayed'] as const;
export type AttentionStatus = (typeof ATTENTION_STATUSES)[number];

/** A session may have several. It is `running` while a worker holds its run's lease. */
export const SESSION_STATUSES = [...ATTENTION_STATUSES, 'running'] as const;
export type SessionStatus = (typeof SESSION_STATUSES)[number];

/** The fields of a listed session that are derived from its state. */
export interface SessionListItem {
  state: 'idle' | 'running';
  /** The number of waiting messages. */
  waiting: number;
  /** The number of calls that wait for approval, if any do. */
  approvals?: number;
  paused?: true;
  /** Absent for the default agent. */
  agent?: string;
  /** Absent for the default tenant. */
  tenant?: string;
  /** The number of its tasks, if it has any. */
  tasks?: number;
  /** It has started a task, so it may have child sessions. */
  hasChildren?: true;
  /** When its next schedule or scheduled message is due, in milliseconds since the Unix epoch. */
  nextScheduledAt?: number;
  /** When a run last failed, in milliseconds since the Unix epoch. */
  lastFailureAt?: number;
  /** The number of failed messages that are not resolved, if there are any, and the latest one's cause. */
  failed?: { count: number; at: number; code?: FailureCode; reason?: string };
  /** The deliveries that are given up, and those that are being retried after a failed attempt, if there are any. */
  undelivered?: { givenUpCount: number; retryingCount: number; reason: string };
  /** Present from its run's first delay until the model responds. */
  delay?: Pick<Delay, 'reason' | 'since'>;
  /** It does the work of another session's task. */
  isChild?: true;
  /** The size of its files, if it has any. */
  attachmentBytes?: number;
}

export interface ListedSession extends SessionListItem {
  key: string;
  /** When a message last arrived or a run started or ended, in milliseconds since the Unix epoch. */
  lastActivityAt: number;
  /** It is in the archive, and is restored on its next message or read. */
  archived?: true;
  /** That of the latest message that had one. */
  sender?: Pick<Sender, 'id' | 'name'>;
}

export interface SessionPage {
  sessions: ListedSession[];
  /** Absent on the last page. A short or empty page can have one. */
  cursor?: string;
  /** Sessions that an earlier version stored are still being indexed, so some may be missing. */
  isIndexing?: true;
}

/** The number of sessions that have each status. */
export type SessionCounts = Record<SessionStatus, number> & Pick<SessionPage, 'isIndexing'>;

export type ListedApproval = Pick<Approval, 'seq' | 'callId' | 'name' | 'args' | 'expiresAt' | 'taskId'> &
  Pick<ListedSession, 'sender' | 'agent' | 'tenant'> & { sessionKey: string };

export interface ApprovalPage extends Omit<SessionPage, 'sessions'> {
  approvals: ListedApproval[];
}

/** What a request to retry or dismiss failures has done, or would do. */
export interface FailureReport extends Omit<SessionPage, 'sessions'> {
  /** The number of messages or deliveries, and of the sessions that they are in. */
  count: number;
  sessionCount: number;
  /** The sessions in which a retry was rejected. */
  rejections: { sessionKey: string; error: string }[];
  /** Later failures were not selected. A repeat with the same value selects nothing twice. */
  until: number;
}

/** A child's requests for approval are listed with its parent, where they are decided. */
export function getAttentionStatuses(item: SessionListItem): AttentionStatus[] {
  const { failed, approvals, isChild, paused, undelivered, delay } = item;
  const flags = { failed, approval: !isChild && approvals, paused, undelivered, delayed: delay };
  return ATTENTION_STATUSES.filter((status) => flags[status]);
}

export function summarizeUndelivered({ outbox }: Pick<SessionState, 'outbox'>): SessionListItem['undelivered'] {
  if (!outbox) return undefined;
  const retrying = outbox.pending.filter(({ delayReason }) => delayReason !== undefined);
  const reason = outbox.failed.at(-1)?.failure!.reason ?? retrying[0]?.delayReason;
  if (reason === undefined) return undefined;
  return { givenUpCount: outbox.failed.length, retryingCount: retrying.length, reason: truncateReason(reason) };
}

function summarizeFailures(failures: NonNullable<SessionState['failures']>): SessionListItem['failed'] {
  const { at, code, reason } = failures.at(-1)!;
  return { count: failures.length, at, code, reason };
}

export const createListItem = ({
  run,
  waiting,
  paused,
  agent,
  tenant,
  lastFailure,
  tasks,
  hasChildren,
  scheduled,
  schedules,
  failures,
  outbox,
  parent,
  attachmentBytes,
}: SessionState): SessionListItem => ({
  state: run ? 'running' : 'idle',
  waiting: waiting.length,
  approvals: getSessionApprovals({ run, tasks }).length || undefined,
  paused: paused && true,
  agent: agent === DEFAULT_AGENT ? undefined : agent,
  tenant: tenant === DEFAULT_TENANT ? undefined : tenant,
  tasks: tasks?.length || undefined,
  hasChildren,
  nextScheduledAt: getNextScheduledTime({ scheduled, schedules }),
  lastFailureAt: lastFailure?.at,
  failed: failures && summarizeFailures(failures),
  undelivered: summarizeUndelivered({ outbox }),
  delay: run?.delay && { reason: run.delay.reason, since: run.delay.since },
  isChild: parent && true,
  attachmentBytes,
});
