import { Queue } from 'bullmq';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { FakeWebhookEndpoint } from '../support/platforms/fake-webhook-endpoint.ts';
import { useCluster } from '../support/use-cluster.ts';

const webhook = await new FakeWebhookEndpoint().start();
afterAll(() => webhook.stop());

const sendOutageError = (request) => request.sendError(503);
const createSessions = (cluster, count) => Array.from({ length: count }, () => cluster.createSession());
const getStatuses = (sessions) => Promise.all(sessions.map(async (session) => (await session.getOutcome()).statuses));
const getMetric = async ({ url }, name) =>
  Number(new RegExp(`^${name}\\S* (\\d+)$`, 'm').exec(await (await fetch(`${url}/metrics`)).text())[1]);

/** Answers up to `limit` requests at once, and refuses the rest. */
function limitConcurrency(sessions, limit) {
  const counts = { active: 0, refused: 0 };
  const handleRequest = (request) => {
    if (counts.active === limit) {
      counts.refused++;
      return request.sendError(429);
    }
    counts.active++;
    setTimeout(() => (counts.active--, replyWithEcho(request)), 200);
  };
  for (const session of sessions) session.model.setHandler(handleRequest);
  return counts;
}

describe('with default settings', () => {
  const cluster = useCluster({ apis: 1, workers: 2, config: { channels: { webhook: webhook.config } } });

  test('a delayed run holds no worker, shows why it waits, and takes steering into its next attempt', async () => {
    const session = cluster.createSession();
    const route = { channel: 'webhook' };
    session.model.setHandler(sendOutageError);
    await session.send('A', { route });

    const delayed = await session.waitForEvent('run.delayed');
    const queue = new Queue('sessions', {
      prefix: '{steerq:jobs}',
      connection: { host: '127.0.0.1', port: cluster.redis.port },
    });
    const [job] = await waitUntil(() => queue.getDelayed().then((jobs) => jobs.length > 0 && jobs)).finally(() =>
      queue.close(),
    );
    expect([delayed.reason, job.name, job.data.session]).toEqual(['model-unavailable', 'delay', session.key]);
    await waitUntil(async () =>
      (await session.ask('/status')).notice.text.includes('delayed because the model is unavailable'),
    );

    await session.send('B', { route });
    await session.waitForEvent('run.delayed', 2);
    session.model.setHandler(replyWithEcho);

    expect((await session.getOutcome()).runs).toEqual([['A', 'B']]);
    const deliveries = await session.getEventsByType('delivery.queued');
    expect(deliveries.map(({ text }) => text)).toEqual([expect.stringContaining('The answer is delayed'), 're: A, B']);
  });

  test('/stop and an interrupt end a delayed run at once', async () => {
    const [stopped, interrupted] = createSessions(cluster, 2);
    for (const session of [stopped, interrupted]) {
      (await session.startRunAtModelCall('A')).sendError(429, { 'retry-after': '600' });
      const { until, at } = await session.waitForEvent('run.delayed');
      expect(until - at).toBe(600_000);
      session.model.setHandler(replyWithEcho);
    }

    await stopped.stop();
    await interrupted.send('B', { mode: 'interrupt' });

    expect(await getStatuses([stopped, interrupted])).toEqual([{ A: 'cancelled' }, { A: 'superseded', B: 'answered' }]);
  });

  test('an outage opens one breaker for all workers, outlives them, and ends with every message answered', async () => {
    const sessions = createSessions(cluster, 30);
    for (const session of sessions) {
      session.model.setHandler(sendOutageError);
      await session.send('A');
    }
    const isQueued = async (session) => (await session.getEventsByType('run.delayed')).some(({ queued }) => queued);
    for (const session of sessions) await waitUntil(() => isQueued(session));

    await Promise.all(cluster.workers.map((worker) => worker.kill()));
    await cluster.resetFaults();
    const latecomer = cluster.createSession();
    latecomer.model.setHandler(sendOutageError);
    await latecomer.send('A');
    await waitUntil(() => isQueued(latecomer));
    expect(latecomer.model.all.length).toBeLessThanOrEqual(1);
    for (const worker of cluster.workers) expect(await getMetric(worker, 'steerq_model_breaker_open')).toBe(1);
    await waitUntil(async () => (await getMetric(cluster.apis[0], 'steerq_runs_delayed')) === 31);

    sessions.push(latecomer);
    for (const session of sessions) session.model.setHandler(replyWithEcho);

    expect(await getStatuses(sessions)).toEqual(sessions.map(() => ({ A: 'answered' })));
    expect(await getMetric(cluster.apis[0], 'steerq_runs_delayed')).toBe(0);
  });

  test('a limit that only 429s reveal is learned, and the rest is queued', async () => {
    const sessions = createSessions(cluster, 80);
    const counts = limitConcurrency(sessions, 8);

    await Promise.all(sessions.map((session) => session.send('A')));

    expect(await getStatuses(sessions)).toEqual(sessions.map(() => ({ A: 'answered' })));
    expect(counts.refused).toBeGreaterThan(0);
    expect(counts.refused).toBeLessThan(sessions.length);
  });
});

describe('with limits', () => {
  const LIMIT = 3;
  const model = { retryTimeoutMs: 1500, limits: { concurrency: LIMIT } };
  const cluster = useCluster({ apis: 1, workers: 2, timeScale: 0.6, config: { model } });

  test('no request exceeds the concurrency, and waiting for a turn has no timeout', async () => {
    const sessions = createSessions(cluster, 30);
    const counts = limitConcurrency(sessions, LIMIT);

    await Promise.all(sessions.map((session) => session.send('A')));

    expect(await getStatuses(sessions)).toEqual(sessions.map(() => ({ A: 'answered' })));
    expect(counts.refused).toBe(0);
  });

  test("a dead worker's permits come back", async () => {
    const sessions = createSessions(cluster, LIMIT);
    for (const session of sessions) await session.startRunAtModelCall('A');

    await Promise.all(cluster.workers.map((worker) => worker.kill()));
    for (const session of sessions) session.model.setHandler(replyWithEcho);
    await cluster.resetFaults();

    expect(await getStatuses(sessions)).toEqual(sessions.map(() => ({ A: 'answered' })));
  });

  test('an outage that outlasts retryTimeoutMs fails the message with a code', async () => {
    const session = cluster.createSession();
    session.model.setHandler(sendOutageError);

    expect((await session.ask('A')).notice).toEqual({
      code: 'model-unavailable',
      text: expect.stringContaining('/retry'),
    });
  });
});
