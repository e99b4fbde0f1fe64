// What a commit writes beside its events, atomically with them. All of it is derived from the log.
import { isDeepStrictEqual } from 'node:util';
import type { Timings } from '#libs/config';
import {
  createListItem,
  getNextRelay,
  getNextTimerTime,
  getTranscriptionDueTime,
  getWorkDueTime,
  hasDueWork,
  summarizeUndelivered,
  type SessionEvent,
  type SessionState,
} from '#libs/session';
import type { DeadlineUpdate } from '../append.js';
import { getApprovalField, MESSAGE_FIELD_PREFIXES } from '../keys.js';
import { getSenderFields, hasLabelChanged } from '../session-list/index-update.js';
import type { StreamVersion } from '../stream-entry.js';

const MIN_SNAPSHOT_INTERVAL = 128;

export function getMetaFields(
  version: StreamVersion,
  events: SessionEvent[],
  before: SessionState,
  after: SessionState,
): string[] {
  const fields = ['head', version];
  if (before.run?.owner !== after.run?.owner) fields.push('owner', after.run?.owner ?? '');
  if (hasLabelChanged(before, after)) fields.push(...getSenderFields(after));
  for (const event of events) {
    if ('messageId' in event && event.type !== 'transcription.delayed' && event.type !== 'history.rewound')
      fields.push(MESSAGE_FIELD_PREFIXES[event.type] + event.messageId, String(event.seq));
    if (event.type === 'approval.requested') fields.push(getApprovalField(event.callId), String(event.seq));
  }
  return fields;
}

/** When the session will be overdue for a worker, so that no crash leaves work that no sweeper finds. */
export function getWorkerDeadline(
  before: SessionState,
  after: SessionState,
  now: number,
  { runLeaseMs, jobGraceMs }: Timings,
): DeadlineUpdate {
  const { run } = after;
  if (run?.owner) return run.owner === before.run?.owner ? undefined : runLeaseMs;

  const dueAt = getNextRelay(after)
    ? 0
    : Math.min(getWorkDueTime(after) ?? Infinity, getNextTimerTime(after), getTranscriptionDueTime(after));
  if (dueAt === Infinity) return 'never';
  // A session that was already due keeps its deadline, or each new message would move it to the end of a backlog.
  const wasDue = dueAt <= now && hasDueWork(before, now);
  return wasDue ? undefined : Math.max(0, dueAt - now) + jobGraceMs;
}

/** As `getWorkerDeadline`, for the outbox. */
export function getDeliveryDeadline(before: SessionState, after: SessionState, timings: Timings): DeadlineUpdate {
  if (before.outbox === after.outbox) return undefined;
  return after.outbox?.pending.length ? timings.jobGraceMs : 'never';
}

/** The session's entry in the index of delayed runs: when it is resumed at the latest. */
export function getDelayDeadline(before: SessionState, after: SessionState, now: number): DeadlineUpdate {
  const until = after.run?.delay?.until;
  if (until === before.run?.delay?.until) return undefined;
  return until === undefined ? 'never' : until - now;
}

/** A larger state is saved less often, so that the cost per event is constant. */
export function isSnapshotDue(before: SessionState, after: SessionState): boolean {
  const messageCount = after.waiting.length + (after.run?.unanswered.length ?? 0);
  const interval = 2 ** Math.ceil(Math.log2(Math.max(MIN_SNAPSHOT_INTERVAL, 4 * messageCount)));
  return Math.floor(after.seq / interval) > Math.floor(before.seq / interval);
}

export const serializeListItem = (state: SessionState): string => JSON.stringify(createListItem(state));

/** The steps inside a run do not count as activity, so they do not write to the session list. */
export function getListItemUpdate(
  events: SessionEvent[],
  before: SessionState,
  after: SessionState,
): string | undefined {
  const isActivity =
    before.run?.id !== after.run?.id ||
    before.waiting.length !== after.waiting.length ||
    before.paused !== after.paused ||
    before.scheduled !== after.scheduled ||
    before.schedules !== after.schedules ||
    before.tasks?.length !== after.tasks?.length ||
    before.failures !== after.failures ||
    before.run?.delay?.reason !== after.run?.delay?.reason ||
    (before.outbox !== after.outbox && !isDeepStrictEqual(summarizeUndelivered(before), summarizeUndelivered(after))) ||
    hasLabelChanged(before, after) ||
    events.some(({ type }) => type === 'message.received' || type.startsWith('approval.'));
  return isActivity ? serializeListItem(after) : undefined;
}
