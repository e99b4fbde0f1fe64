import { Queue } from 'bullmq';
import { ApiClient } from '../support/api-client.ts';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const SECRET = 'the-secret-of-the-shop';

async function sendAs(cluster, tenant, count = 1) {
  const sessions = Array.from({ length: count }, () => cluster.createSession());
  for (const session of sessions) await session.send('A', { tenant });
  return sessions;
}

const getStarted = (sessions) => sessions.filter(({ model }) => model.all.length > 0);
const waitForStarts = (sessions, count) => waitUntil(() => getStarted(sessions).length >= count);

async function answerAll(sessions) {
  for (const session of sessions) session.model.setHandler(replyWithEcho);
  for (const session of sessions) await session.waitForEvent('run.ended');
}

async function getDelayedJobs({ redis }) {
  const connection = { host: '127.0.0.1', port: redis.port };
  const queue = new Queue('sessions', { prefix: '{steerq:jobs}', connection });
  return queue.getDelayed().finally(() => queue.close());
}

const countQueued = ({ redis }, tag) =>
  redis.call('EVAL', "return redis.call('ZCARD', redis.call('KEYS', ARGV[1])[1] or '')", '0', `*{${tag}*:members`);
const waitUntilQueued = (cluster, count, tag = 'scheduler:runs') =>
  waitUntil(async () => (await countQueued(cluster, tag)) === count);

describe('on two workers with a worker.concurrency of 2', () => {
  const cluster = useCluster({
    workers: 2,
    timeScale: 0.5,
    env: { STEERQ_TOKEN: 'the-token-of-the-operator' },
    config: {
      worker: { concurrency: 2 },
      access: { keys: { Shop: { secret: SECRET, prefix: '' } } },
      tenants: { Limited: { concurrency: 1 } },
    },
  });

  test("a session's first message fixes its tenant", async () => {
    const keyApi = new ApiClient(() => [cluster.apis[0].url], { authorization: `Bearer ${SECRET}` });
    const [ofKey, named, unnamed] = [cluster.createSession(), cluster.createSession(), cluster.createSession()];
    await ofKey.withApiClient(keyApi).ask('/status');
    await ofKey.ask('/status');
    await named.ask('/status', { tenant: ' Bank ' });
    await unnamed.ask('/status');

    const views = await Promise.all([ofKey, named, unnamed].map((session) => session.getView()));
    expect(views.map(({ tenant }) => tenant)).toEqual(['shop', 'bank', 'default']);
    const responses = await Promise.all([
      cluster.createSession().withApiClient(keyApi).postMessage('A', { tenant: 'bank' }),
      named.postMessage('A', { tenant: 'shop' }),
      named.postMessage('A', { tenant: ' ' }),
    ]);
    expect(responses.map(({ status }) => status)).toEqual([403, 409, 400]);
  });

  test("during one tenant's burst, another starts when the next run ends", async () => {
    const burst = await sendAs(cluster, 'large', 20);
    await waitForStarts(burst, 4);
    await waitUntilQueued(cluster, 16);
    replyWithEcho(await getStarted(burst)[0].model.takeNext());
    await waitForStarts(burst, 5);

    const [small] = await sendAs(cluster, 'small');
    await waitUntilQueued(cluster, 16);
    const tenants = (await getDelayedJobs(cluster)).map(({ data }) => data.tenant);
    expect(Object.groupBy(tenants, String)).toEqual({ large: Array(15).fill('large'), small: ['small'] });
    await waitUntil(async () => (await cluster.api.sendRequest('GET', '/v1/stats')).body.backlog.sessions === 16);

    replyWithEcho(await getStarted(burst)[1].model.takeNext());
    await small.model.takeNext().then((request) => {
      expect(getStarted(burst)).toHaveLength(5);
      replyWithEcho(request);
    });
    await answerAll(burst);
    await waitUntil(async () => (await getDelayedJobs(cluster)).length === 0);
  });

  test("a killed worker's runs are taken over before the backlog", async () => {
    const burst = await sendAs(cluster, 'large', 12);
    await waitForStarts(burst, 4);
    const running = getStarted(burst);
    await cluster.workers[0].kill();
    await waitUntil(() => running.filter(({ model }) => model.all[0].isAborted).length === 2);
    const orphaned = running.filter(({ model }) => model.all[0].isAborted);
    await waitUntil(async () => (await cluster.api.sendRequest('GET', '/v1/stats')).body.backlog.sessions === 10);

    // The sweep that sees the expired leases may follow the end of a few runs.
    for (const session of burst) if (!orphaned.includes(session)) session.model.setHandler(replyAfterDelay);
    await Promise.any(orphaned.map((session) => session.waitForEvent('run.resumed')));
    expect(getStarted(burst).length).toBeLessThan(burst.length);
    for (const session of orphaned) await session.model.takeNext();
    await answerAll(burst);
  });

  test("work past a tenant's concurrency waits, and is not backlog", async () => {
    const limited = await sendAs(cluster, 'limited', 3);
    await waitUntilQueued(cluster, 2);
    await answerAll(await sendAs(cluster, 'other', 3));
    expect(getStarted(limited)).toEqual([limited[0]]);
    await waitUntil(async () => (await cluster.api.sendRequest('GET', '/v1/stats')).body.backlog.sessions === 0);

    await answerAll(limited);
    const logs = await Promise.all(limited.map((session) => session.getEventsByType('run.ended')));
    expect(limited[2].model.all[0].at).toBeGreaterThanOrEqual(logs[1][0].at);
  });
});

const replyAfterDelay = (request) => setTimeout(() => replyWithEcho(request), 400);

describe('in one process, with a model that allows two requests at once', () => {
  const cluster = useCluster({
    config: { model: { limits: { concurrency: 2 } }, tenants: { limited: { concurrency: 1 } } },
  });

  test("during one tenant's burst, another gets the next permit", async () => {
    const burst = await sendAs(cluster, 'large', 10);
    await waitUntilQueued(cluster, 8, 'model');
    replyWithEcho(await burst[0].model.takeNext());
    await waitForStarts(burst, 3);
    const [small] = await sendAs(cluster, 'small');
    await waitUntilQueued(cluster, 8, 'model');

    replyWithEcho(await burst[1].model.takeNext());
    const request = await small.model.takeNext();
    expect(getStarted(burst)).toHaveLength(3);
    replyWithEcho(request);
    await answerAll(burst);
  });

  test("delayed runs resume within their tenant's concurrency", async () => {
    const others = await sendAs(cluster, 'large', 2);
    await waitForStarts(others, 2);
    const limited = await sendAs(cluster, 'limited', 4);
    await waitUntilQueued(cluster, 4, 'model');

    await answerAll(others);
    await waitUntilQueued(cluster, 3);
    expect(getStarted(limited)).toHaveLength(1);
    await answerAll(limited);
  });
});
