import type { Client, ListedSession, ListOptions } from '#libs/client';
import { getAttentionStatuses } from '#libs/session';
import { formatUtcTime } from '../format-time.js';
import { createClient, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { sanitizeLine, toSafeJson } from '../sanitize.js';

const MAX_PAGE_SIZE = 500;
const HEADER = 'LAST ACTIVITY (UTC)  STATE        WAITING  TASKS  NEXT DUE (UTC)       KEY';

type Filter = Pick<ListOptions, 'status' | 'tenant' | 'agent' | 'search'>;

export interface SessionsFlags extends RemoteFlags, Filter {
  limit: number;
}

export const runSessionsCommand = ({ url, json, status, tenant, agent, search, limit }: SessionsFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const filter = { status, tenant, agent, search };
    const { sessions, hasMore, isIndexing } = await listRecentSessions(createClient(url), limit, filter);
    if (isIndexing) console.error('Sessions of an earlier version are still being indexed, so some may be missing.');
    if (json) return console.log(toSafeJson({ sessions, more: hasMore }));
    if (sessions.length === 0)
      return console.log(Object.values(filter).some(Boolean) ? 'No session matches.' : 'There are no sessions yet.');

    console.log(HEADER);
    for (const session of sessions) console.log(formatRow(session, status));
    if (hasMore) console.error('There are more. Raise --limit, or narrow them with --search.');
  });

/** Reads `limit + 1` sessions to compute `hasMore`, because a page can have a cursor although no other session matches. */
async function listRecentSessions(
  client: Client,
  limit: number,
  filter: Filter,
): Promise<{ sessions: ListedSession[]; hasMore: boolean; isIndexing?: true }> {
  const sessions: ListedSession[] = [];
  let cursor: string | undefined;
  let isIndexing: true | undefined;
  do {
    const page = await client.sessions({
      ...filter,
      cursor,
      limit: Math.min(limit + 1 - sessions.length, MAX_PAGE_SIZE),
    });
    sessions.push(...page.sessions);
    cursor = page.cursor;
    isIndexing ??= page.isIndexing;
  } while (cursor && sessions.length <= limit);
  return { sessions: sessions.slice(0, limit), hasMore: sessions.length > limit, isIndexing };
}

const formatState = (session: ListedSession, status?: Filter['status']): string =>
  status ?? getAttentionStatuses(session)[0] ?? (session.archived ? 'archived' : session.state);

const formatRow = (session: ListedSession, status?: Filter['status']): string =>
  [
    formatUtcTime(session.lastActivityAt),
    formatState(session, status).padEnd(11),
    String(session.waiting).padStart(7),
    String(session.tasks ?? 0).padStart(5),
    (session.nextScheduledAt ? formatUtcTime(session.nextScheduledAt) : '-').padEnd(19),
    sanitizeLine(session.key),
  ].join('  ');
