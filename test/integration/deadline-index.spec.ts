import { Timings } from '#libs/config';
import { DeadlineIndex, getSessionKeys } from '#libs/event-store';
import { DEFAULT_SETTINGS } from '#libs/session';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { useEventStore } from '../support/use-event-store.ts';

const store = useEventStore();
const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const { shard } = getSessionKeys('backlog');
const shardKeys = Array.from({ length: 60_000 }, (_, index) => `s${index}`).filter(
  (key) => getSessionKeys(key).shard === shard,
);

async function createOverdueSession(key: string, deadline: number, owner?: string): Promise<void> {
  const session = store.eventStore.getSession(key);
  await session.executeCommand({ type: 'receive', message: { id: 'a', text: 'hi' }, policy });
  if (owner) await session.executeCommand({ type: 'claim', owner, runId: 'r' });
  await store.redis.commands.zadd(shard.deadlinesKey, deadline, key);
}

async function getExpiredOwners(): Promise<string[]> {
  const { sessions } = await store.app.get(DeadlineIndex).getOverdueSessions();
  return sessions.flatMap(({ expiredOwner }) => expiredOwner ?? []);
}

test('lists each expired lease behind a backlog of overdue sessions, until it is taken over', async () => {
  const [firstKey, secondKey, ...backlogKeys] = shardKeys;
  // Half of them have the same deadline, as timers do.
  await Promise.all(backlogKeys.map((key, index) => createOverdueSession(key, index % 2 ? 1000 : 1 + index)));
  await createOverdueSession(firstKey!, 5000, 'first');

  await waitUntil(async () => (await getExpiredOwners()).length > 0);
  expect(await getExpiredOwners()).toEqual(['first']);

  await store.eventStore
    .getSession(firstKey!)
    .executeCommand({ type: 'claim', owner: 'next', runId: 'r', expiredOwner: 'first' });
  using _watch = store.eventStore.watchSession(firstKey!, { onEvents() {} });
  using _lease = store.leaseRenewal.holdLease(firstKey!, 'next');
  expect(await getExpiredOwners()).toEqual([]);

  await store.eventStore
    .getSession(secondKey!)
    .executeCommand({ type: 'receive', message: { id: 'a', text: 'hi' }, policy });
  await store.eventStore.getSession(secondKey!).executeCommand({ type: 'claim', owner: 'second', runId: 'r' });
  await waitUntil(async () => (await getExpiredOwners()).includes('second'));
});

test('asks for the next sweep when a lease ends, but not for other deadlines', async () => {
  await using cleanup = new AsyncDisposableStack();
  const server = cleanup.adopt(await RedisServer.start(), (started) => started.stop());
  const timings = Object.assign(new Timings(), { runLeaseMs: 300_000, jobGraceMs: 100_000, sweepIntervalMs: 600_000 });
  const { app, eventStore } = cleanup.use(await openEventStore(server.url, { timings }));
  const getNextSweepDelay = async () => (await app.get(DeadlineIndex).getOverdueSessions()).nextSweepInMs;
  const session = eventStore.getSession('leased');

  await session.executeCommand({ type: 'receive', message: { id: 'a', text: 'hi' }, policy });
  expect(await getNextSweepDelay()).toBe(timings.sweepIntervalMs);

  await session.executeCommand({ type: 'claim', owner: 'w', runId: 'r' });
  expect(await getNextSweepDelay()).toBeLessThanOrEqual(timings.runLeaseMs);
});
