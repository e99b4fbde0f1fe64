import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, type Job } from 'bullmq';
import { Client } from '#libs/client';
import { DEFAULT_SETTINGS, type Message } from '#libs/session';
import { replyWithEcho, SteerqProcess, waitUntil, type Session } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { useCluster } from '../support/use-cluster.ts';

const followup = { mode: 'followup' } as const;
const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const LEASE_MS = 3500;

describe('a running cluster', () => {
  const cluster = useCluster({
    config: { messages: { queue: { debounceMs: 20 } } },
    proxied: true,
    apis: 2,
    workers: 2,
  });
  const everyProcess = () => [...cluster.apis, ...cluster.workers];

  describe.each([
    ['killed', () => cluster.redis.kill()],
    ['frozen', async () => cluster.redis.process.suspendProcess()],
    ['cut off', async () => everyProcess().forEach(({ redisProxy: link }) => link.dropConnections())],
  ])('whose Redis is %s', (_, takeAway) => {
    test('refuses posts and says that it is not ready; a retry with the id is then stored once', async () => {
      const session = cluster.createSession();
      session.model.setHandler(replyWithEcho);

      await takeAway();
      const refusal = await session.postMessage('A', { id: 'a' });
      const readiness = await Promise.all(everyProcess().map((steerq) => steerq.isReady()));
      const health = await cluster.api.sendRequest('GET', '/healthz');
      await cluster.resetFaults();

      expect([refusal.status, health.status, readiness]).toEqual([503, 200, [false, false, false, false]]);
      expect((await session.ask('A', { id: 'a' })).reply).toEqual({ text: 're: A' });
      expect((await session.getOutcome()).runs).toEqual([['A']]);
    });

    test('for longer than a lease keeps a tool’s result; the run, a wait and a stream go on', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');
      // Redis answers a replica in order, so once this one has shown B, its wait is under way.
      const client = session.withApiClient(cluster.getApiClient(cluster.apis[0]!));
      const wait = client.api.sendRequest<Message>('POST', `${session.path}/messages?wait=true`, {
        text: 'B',
        ...followup,
      });
      const { seq } = await client.waitForEvent('message.received', 2);
      const stream = await session.followEvents();
      await waitUntil(() => stream.events.at(-1)?.seq === seq);
      session.model.setHandler(replyWithEcho);

      await takeAway();
      tool.returnResult('Kept');
      await sleep(LEASE_MS + 500);
      await cluster.resetFaults();

      expect((await wait).body.reply).toEqual({ text: 're: B' });
      expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'answered', B: 'answered' } });
      expect(session.model.all[1]!.results).toEqual(['Kept']);
      expect(session.tools.all).toHaveLength(1);
      const events = await session.getEvents();
      await waitUntil(() => stream.events.length >= events.length);
      expect(stream.events).toEqual(events);
      stream.close();
    });
  });

  test('shares no event with a deployment on another database of its Redis', async () => {
    const session = cluster.createSession();
    const stream = await session.followEvents();
    await using other = await openEventStore(`${cluster.redis.url}/1`);
    await using otherReader = await openEventStore(`${cluster.redis.url}/1`);
    using watch = otherReader.eventStore.watchSession(session.key, { onEvents() {} });
    await waitUntil(() => watch.session.subscription.isSubscribed);

    const otherSession = other.eventStore.getSession(session.key);
    await otherSession.executeCommand({ type: 'receive', message: { id: 'x', text: 'Other' }, policy });
    await waitUntil(() => watch.session.state.seq === 1);
    const request = await session.startRunAtModelCall('A');
    request.sendReply('Done');
    await waitUntil(() => stream.events.some(({ type }) => type === 'run.ended'));
    stream.close();

    expect(stream.events).toEqual(await session.getEvents());
    expect(watch.session.state).toEqual(otherSession.state);
  });

  test('goes on after SCRIPT FLUSH', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    session.model.setHandler(replyWithEcho);

    await cluster.redis.call('SCRIPT', 'FLUSH');
    await session.send('B', followup);
    await cluster.redis.call('SCRIPT', 'FLUSH');
    tool.returnResult();

    expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'answered', B: 'answered' } });
  });

  test('refuses new messages cleanly while Redis is full, and loses nothing that it had accepted', async () => {
    const [busy, fresh] = [cluster.createSession(), cluster.createSession()];
    const tool = await busy.startRunAtToolCall('A');
    await busy.send('B', followup);
    for (const session of [busy, fresh]) session.model.setHandler(replyWithEcho);

    await cluster.redis.call('CONFIG', 'SET', 'maxmemory', 1);
    const refusals = [await busy.postMessage('C'), await fresh.postMessage('A', { id: 'a' })];
    tool.returnResult('Kept');
    const stored = await fresh.getEvents().finally(() => cluster.redis.call('CONFIG', 'SET', 'maxmemory', 0));

    expect(refusals.map(({ status }) => status)).toEqual([503, 503]);
    expect(JSON.stringify(refusals[0]!.body)).toMatch(/full|memory/);
    expect(stored).toEqual([]);
    expect((await busy.getOutcome()).statuses).toEqual({ A: 'answered', B: 'answered' });
    expect(busy.model.all[1]!.results).toEqual(['Kept']);
    expect((await fresh.ask('A', { id: 'a' })).status).toBe('answered');
  });

  test('stores nothing that adds a caller’s bytes while Redis is full, and still stops a run', async () => {
    const [busy, paused, fresh] = [cluster.createSession(), cluster.createSession(), cluster.createSession()];
    const request = await busy.startRunAtModelCall('A');
    const [waiting, withdrawn] = [await busy.send('B', followup), await busy.send('C', followup)];
    await cluster.api.sendRequest('POST', `${paused.path}/pause`);
    const file = await new Client({ url: cluster.api.getNextUrl() }).session(busy.key).export();
    const eventsBefore = await busy.getEvents();
    const padding = ' '.repeat(150_000);

    await cluster.redis.call('CONFIG', 'SET', 'maxmemory', 1);
    await using _restore = { [Symbol.asyncDispose]: () => cluster.redis.call('CONFIG', 'SET', 'maxmemory', 0) };
    const refusals = [
      await busy.edit(waiting, `B${padding}B`),
      await busy.postMessage(`/stop${padding}`),
      await busy.postMessage(`/queue ${'x'.repeat(150_000)}`),
      await busy.postMessage('/status'),
      await fresh.postMessage('/stop'),
      await cluster.api.sendRequest('POST', `${fresh.path}/pause`),
      await cluster.api.sendRequest('POST', `${paused.path}/replies`, { text: 'A reply' }),
      await fetch(`${cluster.api.getNextUrl()}${fresh.path}/import`, { method: 'POST', body: file }),
    ];

    expect(refusals.map(({ status }) => status)).toEqual(refusals.map(() => 503));
    expect([await busy.getEvents(), await fresh.getEvents()]).toEqual([eventsBefore, []]);
    expect((await busy.withdraw(withdrawn)).status).toBe(200);
    expect((await busy.ask('/stop')).status).toBe('handled');
    await waitUntil(() => request.isAborted);
    expect((await busy.getOutcome()).statuses).toEqual({
      A: 'cancelled',
      B: 'cancelled',
      C: 'cancelled',
      '/stop': 'handled',
    });
  });

  describe('that never hears of a write that Redis made', () => {
    test('runs a message whose API replica was killed between storing it and adding its job', async () => {
      const session = cluster.createSession();
      const [doomed, other] = cluster.apis.map((replica) => ({
        replica,
        client: session.withApiClient(cluster.getApiClient(replica)),
      }));
      session.model.setHandler(replyWithEcho);

      doomed!.replica.redisProxy.pauseReplies();
      const post = doomed!.client.postMessage('A', { id: 'a' }).catch(() => 'cut off');
      await other!.client.waitForEvent('message.received');
      await Promise.all([doomed!.replica.kill(), post]);

      expect((await session.waitForFinalStatus({ id: 'a' })).reply).toEqual({ text: 're: A' });
      expect((await session.send('A', { id: 'a' })).duplicate).toBe(true);
    });

    test('stores a step once and runs its tool once when the worker reconnects and sends it again', async () => {
      const session = cluster.createSession();
      const first = await session.startRunAtToolCall('A');
      const { redisProxy: link } = cluster.findWorker(first);
      first.returnResult();
      const request = await session.model.takeNext();

      link.pauseReplies();
      request.callTools('work');
      await session.waitForEvent('tool.started', 2);
      link.dropConnections();
      link.restoreTraffic();
      (await session.tools.takeNext()).returnResult('Once');
      const last = await session.model.takeNext();
      last.sendReply('Done');

      expect(last.results).toEqual(['Once']);
      expect(await session.getEventsByType('tool.started')).toHaveLength(2);
      expect(session.tools.all).toHaveLength(2);
    });
  });

  describe('that loses a pub/sub message', () => {
    test('still aborts the run and ends the wait when the subscribers’ connections are killed', async () => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('A', { id: 'a' });
      const wait = session.waitForFinalStatus({ id: 'a' });
      await session.waitForEvent('run.started');

      expect(await cluster.redis.call('CLIENT', 'KILL', 'TYPE', 'pubsub')).toBeGreaterThan(0);
      await session.stop();

      expect((await wait).status).toBe('cancelled');
      await waitUntil(() => request.isAborted);
    });

    test('still aborts a run whose worker was cut off when the stop came', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');
      const { redisProxy: link } = cluster.findWorker(tool);

      link.dropConnections();
      await session.stop();
      link.restoreTraffic();

      await waitUntil(() => tool.isAborted);
      expect((await session.getOutcome()).statuses).toEqual({ A: 'cancelled' });
    });
  });

  describe('whose jobs an operator handles', () => {
    let queue: Queue;
    beforeAll(() => {
      queue = new Queue('sessions', {
        prefix: '{steerq:jobs}',
        connection: { host: '127.0.0.1', port: cluster.redis.port },
      });
    });
    afterAll(() => queue.close());

    /** Leaves B inside its debounce window on an idle session, and returns its delayed job. */
    async function givenDelayedJob(session: Session, mode: string): Promise<Job> {
      await session.ask(`/queue ${mode} debounce:1500ms`);
      const request = await session.startRunAtModelCall('A');
      await session.send('B');
      session.model.setHandler(replyWithEcho);
      replyWithEcho(request);
      await session.waitForEvent('run.ended');
      return waitUntil(async () =>
        (await queue.getDelayed()).find(({ data }) => JSON.stringify(data).includes(session.key)),
      );
    }

    test.each(['followup', 'collect'])('runs a session whose %s job was deleted', async (mode) => {
      const session = cluster.createSession();
      const job = await givenDelayedJob(session, mode);

      await job.remove();

      expect(job.name).toBe(mode);
      expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
    });

    test('runs a message once when its job is promoted', async () => {
      const session = cluster.createSession();
      const job = await givenDelayedJob(session, 'followup');

      await job.promote();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
    });

    test('does nothing for a job that is retried during its run or after it', async () => {
      const session = cluster.createSession();
      const { name, data } = await givenDelayedJob(session, 'followup');
      const retryJob = async () => {
        const job = await queue.add(name, data, { removeOnComplete: true });
        await waitUntil(async () => (await job.getState()) === 'unknown');
      };
      session.model.setHandler(() => {});
      const request = await waitUntil(() => session.model.all[1]);

      await retryJob();
      replyWithEcho(request);
      await session.waitUntilIdle();
      await retryJob();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
      expect(session.model.all).toHaveLength(2);
    });
  });
});

describe.each([
  ['may evict keys', { maxmemory: '100mb', 'maxmemory-policy': 'allkeys-lru' }, 'noeviction'],
  ['has neither an append-only file nor a replica', { appendonly: 'no' }, 'appendonly'],
])('a Redis that %s', (_, settings, fix) => {
  const cluster = useCluster({ apis: 1, workers: 1, redis: settings, config: { redis: { acceptDataLoss: true } } });

  test('stops the start with the fix and the setting that accepts the risk', async () => {
    const steerq = new SteerqProcess(['serve', '--port', '0'], { STEERQ_REDIS_URL: cluster.redis.url });

    expect(await steerq.waitForExit()).toEqual({ code: 1, signal: null });
    expect(steerq.output).toContain(fix);
    expect(steerq.output).toContain('redis.acceptDataLoss');
  });

  test('is used once the risk is accepted', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);

    expect((await session.ask('A')).status).toBe('answered');
  });
});
