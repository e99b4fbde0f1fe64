import { SteerqError, type Session, type SessionInfo } from '#libs/client';
import { truncateText } from '#libs/session';
import { formatTable } from '../format-table.js';
import { formatUtcTime } from '../format-time.js';
import { createClient, getSessionInfo, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { quoteText, toSafeJson } from '../sanitize.js';

const MAX_QUOTE_CHARS = 60;

export interface SchedulesFlags extends RemoteFlags {
  delete?: string;
  withdraw?: string;
}

export const runSchedulesCommand = (key: string, flags: SchedulesFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const session = createClient(flags.url).session(key);
    const info = await getSessionInfo(session);
    if (flags.delete) return deleteSchedule(session, flags.delete, flags);
    if (flags.withdraw) return withdrawMessage(session, flags.withdraw, flags);
    const { schedules = [], scheduled = [] } = info;
    console.log(flags.json ? toSafeJson({ schedules, scheduled }) : formatSchedules(info));
  });

async function deleteSchedule(session: Session, id: string, { json }: RemoteFlags): Promise<void> {
  if (!(await session.deleteSchedule(id))) throw new SteerqError(`The session has no schedule ${quoteText(id)}.`);
  console.log(json ? toSafeJson({ deleted: id }) : `Deleted the schedule ${quoteText(id)}.`);
}

async function withdrawMessage(session: Session, id: string, { json }: RemoteFlags): Promise<void> {
  await session.withdraw(id);
  console.log(json ? toSafeJson({ withdrawn: id }) : `Withdrew the message ${quoteText(id)}.`);
}

function formatSchedules({ schedules = [], scheduled = [] }: SessionInfo): string {
  const entries = [
    ...schedules.map(({ id, text, nextAt, cron, timeZone }) => {
      return { type: 'schedule', id, text, dueAt: nextAt, recurrence: cron && `${cron} (${timeZone})` };
    }),
    ...scheduled.map(({ id, text, scheduledAt }) => {
      return { type: 'message', id, text, dueAt: scheduledAt!, recurrence: undefined };
    }),
  ].sort((a, b) => a.dueAt - b.dueAt);
  if (entries.length === 0) return 'Nothing is scheduled.';
  return formatTable(
    ['DUE (UTC)', 'TYPE', 'ID', 'REPEATS', 'TEXT'],
    entries.map(({ dueAt, type, id, recurrence, text }) => [
      formatUtcTime(dueAt),
      type,
      id,
      recurrence,
      quoteText(truncateText(text, MAX_QUOTE_CHARS)),
    ]),
  );
}
