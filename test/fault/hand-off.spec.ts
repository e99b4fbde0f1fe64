// A run that can start at once goes from the API to a worker without a job.
import { Redis } from 'ioredis';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { findKeysContaining } from '../support/redis-dump.ts';
import { useCluster } from '../support/use-cluster.ts';

const cluster = useCluster({
  apis: 1,
  workers: 2,
  timeScale: 0.5,
  proxied: true,
  config: { worker: { concurrency: 2 } },
});

/** BullMQ's counter, which every added job increments. */
const getAddedJobCount = async () => Number(await cluster.redis.call('GET', '{steerq:jobs}:sessions:id'));

/** Resolves once both workers have announced capacity twice, so the API has had the first announcement. */
async function waitForAnnouncements() {
  const subscriber = new Redis(cluster.redis.url);
  const announcements = [];
  subscriber.on('smessage', (_channel, payload) => announcements.push(JSON.parse(payload)));
  await subscriber.ssubscribe('steerq:{workers}:announcements');
  const groupByWorker = () =>
    Object.values(
      Object.groupBy(
        announcements.filter(({ hasCapacity }) => hasCapacity),
        ({ workerId }) => workerId,
      ),
    );
  await waitUntil(() => groupByWorker().filter(({ length }) => length >= 2).length === 2).finally(() =>
    subscriber.disconnect(),
  );
}

async function askInNewSessions(sessionCount) {
  const statuses = [];
  for (let index = 0; index < sessionCount; index++) {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    statuses.push((await session.ask('A')).status);
  }
  return statuses;
}

const getWorkerIds = async (session) =>
  (await session.getEventsByType('run.started')).map(({ owner }) => owner.split('.')[0]);

beforeEach(waitForAnnouncements);

test('runs start with no job, on both workers', async () => {
  const jobCount = await getAddedJobCount();
  const workerIds = new Set();

  await waitUntil(async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    await session.ask('A');
    return workerIds.add((await getWorkerIds(session))[0]).size === 2;
  });

  expect(await getAddedJobCount()).toBe(jobCount);
});

test("a followup that is due at a run's end starts on that run's worker, with no job of its own", async () => {
  const session = cluster.createSession();
  await session.send('/queue followup debounce:0');
  await session.send('A');
  const firstRequest = await session.model.takeNext();
  const jobCount = await getAddedJobCount();
  await session.send('B');
  await waitUntil(async () => (await getAddedJobCount()) === jobCount + 1);

  session.model.setHandler(replyWithEcho);
  replyWithEcho(firstRequest);

  expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
  expect(new Set(await getWorkerIds(session)).size).toBe(1);
  expect(await getAddedJobCount()).toBe(jobCount + 1);
});

test('runs that the workers have no slot for wait as jobs, and start later', async () => {
  const sessions = Array.from({ length: 12 }, () => cluster.createSession());
  await Promise.all(sessions.map((session) => session.send('A')));

  const getStartedCount = () => sessions.filter(({ model }) => model.all.length > 0).length;
  const getDelayedJobCount = async () => Number(await cluster.redis.call('ZCARD', '{steerq:jobs}:sessions:delayed'));
  await waitUntil(async () => getStartedCount() === 4 && (await getDelayedJobCount()) === 8);
  await Promise.all(sessions.map(async ({ model }) => replyWithEcho(await model.takeNext())));

  for (const session of sessions) expect((await session.getOutcome()).runs).toEqual([['A']]);
  await waitUntil(async () => (await getDelayedJobCount()) === 0);
});

test('a worker that shuts down adds the job of a hand-off that was in transit', async () => {
  const [worker, otherWorker] = cluster.workers;
  await otherWorker.terminate();
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);

  worker.redisProxy.replyDelayMs = 50;
  await session.send('A');
  await worker.terminate();

  // No worker is left whose sweeper could recover a lost hand-off.
  const hasJob = async () =>
    (await findKeysContaining(cluster.redis.url, session.key)).some((key) => key.startsWith('{steerq:jobs}'));
  expect(await waitUntil(async () => (await getWorkerIds(session)).length > 0 || hasJob())).toBe(true);
});

test.each([
  ['is killed', (worker) => worker.kill()],
  ['is frozen', (worker) => worker.suspendProcess()],
])('every message is answered if a worker %s after its announcement', async (_name, injectFault) => {
  await injectFault(cluster.workers[0]);
  expect(await askInNewSessions(6)).toEqual(Array(6).fill('answered'));
});
