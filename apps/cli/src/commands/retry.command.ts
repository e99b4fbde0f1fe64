import { ProblemError, type Client, type FailedRun, type FailureCode } from '#libs/client';
import { pluralize, type ListedSession } from '#libs/session';
import { createClient, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { sanitizeLine, toSafeJson } from '../sanitize.js';

const PAGE_SIZE = 500;
const CONCURRENCY = 8;
/** Longer than the window of `limits.senderPerMinute`, which applies to a key's retries. */
const RETRY_TIMEOUT_MS = 70_000;
/** An unreadable archive file gives a 503 on every attempt, so a long timeout would only delay the other sessions. */
const ARCHIVE_READ_TIMEOUT_MS = 1000;

export interface RetryFlags extends RemoteFlags {
  /** A duration in milliseconds. */
  since: number;
  code?: FailureCode;
  dryRun?: boolean;
}

interface Failure extends FailedRun {
  session: string;
  /** Why the service rejected its retry. */
  error?: string;
}

interface UnreadableSession {
  session: string;
  error: string;
}

export const runRetryCommand = ({ url, json, since: durationMs, code, dryRun = false }: RetryFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const since = Math.max(0, Date.now() - durationMs);
    const sessions = await listFailedSessions(createClient(url), since);
    const archiveClient = createClient(url, { retryForMs: ARCHIVE_READ_TIMEOUT_MS });
    const client = createClient(url, { retryForMs: RETRY_TIMEOUT_MS });

    const failures: Failure[] = [];
    const unreadable: UnreadableSession[] = [];
    await runConcurrently(sessions, async ({ key: session, archived }) => {
      try {
        const runs = await (archived ? archiveClient : client).session(session).failures({ since, code });
        for (const run of runs) failures.push({ session, ...run });
      } catch (error) {
        if (!archived || !(error instanceof ProblemError)) throw error;
        unreadable.push({ session, error: error.message });
      }
    });
    failures.sort((a, b) => a.failedAt - b.failedAt);
    if (!dryRun) await retryFailures(client, failures);

    const rejected = failures.filter(({ error }) => error);
    if (rejected.length > 0 || unreadable.length > 0) process.exitCode = 1;
    const accepted = failures.filter(({ error }) => !error);
    if (json) {
      const counts = { messageCount: countMessages(accepted), rejectedCount: countMessages(rejected) };
      return console.log(toSafeJson({ dryRun, ...counts, failures, unreadable }));
    }
    for (const failure of dryRun ? failures : rejected) console.log(formatFailure(failure));
    for (const { session, error } of unreadable) console.log(sanitizeLine(`${session}  ${error}`));
    const sessionCount = new Set(accepted.map(({ session }) => session)).size;
    const summary = `${pluralize(countMessages(accepted), 'message')} in ${pluralize(sessionCount, 'session')}`;
    console.log(`${dryRun ? 'Would retry' : 'Retried'} ${summary}.`);
    if (rejected.length > 0) console.log(`Could not retry ${pluralize(countMessages(rejected), 'message')}.`);
    if (unreadable.length > 0) console.log(`Could not read ${pluralize(unreadable.length, 'session')}.`);
  });

/** Reads only the session list. It is ordered by activity, and a failure is activity, so it stops at `since`. */
async function listFailedSessions(client: Client, since: number): Promise<ListedSession[]> {
  const sessionsByKey = new Map<string, ListedSession>();
  let cursor: string | undefined;
  do {
    const page = await client.sessions({ cursor, limit: PAGE_SIZE });
    for (const session of page.sessions)
      if ((session.lastFailureAt ?? -1) >= since) sessionsByKey.set(session.key, session);
    cursor = page.sessions.every(({ lastActivityAt }) => lastActivityAt >= since) ? page.cursor : undefined;
  } while (cursor);
  return [...sessionsByKey.values()];
}

/** One session's failures are retried in sequence, which keeps their order in its queue. */
function retryFailures(client: Client, failures: Failure[]): Promise<void> {
  return runConcurrently([...Map.groupBy(failures, ({ session }) => session)], async ([key, sessionFailures]) => {
    for (const failure of sessionFailures) {
      try {
        await client.session(key).retry(failure.messageIds[0]!, { wholeRun: true });
      } catch (error) {
        if (!(error instanceof ProblemError)) throw error;
        failure.error = error.message;
      }
    }
  });
}

async function runConcurrently<Item>(items: Item[], processItem: (item: Item) => Promise<void>): Promise<void> {
  const iterator = items.values();
  await Promise.all(
    Array.from({ length: CONCURRENCY }, async () => {
      for (const item of iterator) await processItem(item);
    }),
  );
}

const countMessages = (failures: Failure[]): number =>
  failures.reduce((sum, { messageIds }) => sum + messageIds.length, 0);

const formatFailure = ({ failedAt, code, session, messageIds, error }: Failure): string =>
  sanitizeLine(
    [new Date(failedAt).toISOString(), code, session, messageIds.join(','), error].filter(Boolean).join('  '),
  );
