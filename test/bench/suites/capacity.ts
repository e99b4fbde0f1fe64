// Resource usage of many concurrent runs on one process, and of many idle sessions.
import assert from 'node:assert/strict';
import { Redis } from 'ioredis';
import { waitUntil } from '../../support/index.ts';
import type { Bench } from '../bench.ts';
import { executeStandardRun, postMessage, openEventStream } from '../http.ts';
import { HEAP_PROBE_ENV, measureIdleUsage } from '../idle-usage.ts';
import { runClosedLoop, getMemoryMb } from '../measure.ts';
import { getRedisInfo } from '../redis-info.ts';

async function measureConcurrentRuns(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const { url, pid } = await bench.startSteerq({ redis, model });
  await runClosedLoop(4, 10, (clientIndex) => executeStandardRun(url, `warm-${clientIndex}`));
  const baselineMb = getMemoryMb([pid], 'VmRSS');

  // With one worker an expired lease causes no takeover, so poll the deadline indexes for expired leases.
  const client = new Redis(redis.url);
  const deadlineIndexKeys = Array.from({ length: 32 }, (_, shard) => `steerq:{${shard}}:agenda`);
  const expiredLeases = new Set<string>();
  const pollTimer = setInterval(() => {
    for (const indexKey of deadlineIndexKeys) {
      void client
        .zrange(indexKey, '-inf', String(Date.now()), 'BYSCORE')
        .then((keys) => keys.forEach((key) => expiredLeases.add(key)));
    }
  }, 250);

  const runsPerClient = bench.scaleCount(100);
  const runs = 50 * runsPerClient;
  const seconds = bench.quick ? 3 : 30;
  const streams: Promise<void>[] = [];
  const counts = { 'run.started': 0, 'run.ended': 0, delta: 0 };
  await runClosedLoop(50, runsPerClient, async (clientIndex, index) => {
    const key = `slow-${clientIndex}-${index}`;
    const { done } = await openEventStream(url, key, (type) => {
      if (type in counts) counts[type]++;
      return type === 'run.ended';
    });
    streams.push(done);
    await postMessage(url, key, { text: `[slow ${seconds}]` });
  });
  await waitUntil(() => counts['run.started'] === runs);
  assert.equal(counts['run.ended'], 0, 'The runs were not all active at once.');
  await Promise.all(streams);
  clearInterval(pollTimer);
  await client.quit();

  assert.ok(counts.delta > runs, 'The readers got no live text.');
  bench.reportMetric(`${runs} runs at once, each with a reader: lapsed leases`, expiredLeases.size, '', { atMost: 0 });
  bench.reportMetric(
    `${runs} runs at once: peak memory per run`,
    ((getMemoryMb([pid], 'VmHWM') - baselineMb) * 1024) / runs,
    'KB',
    { atMost: 150 },
  );
}

async function measureIdleSessions(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const steerq = await bench.startSteerq({ redis, model, env: HEAP_PROBE_ENV });
  const createSessions = (name: string, runsPerClient: number) =>
    runClosedLoop(50, runsPerClient, (clientIndex, index) =>
      executeStandardRun(steerq.url, `${name}-${clientIndex}-${index}`),
    );

  await createSessions('warm', bench.scaleCount(300));
  const before = await measureIdleUsage(bench, steerq, redis, 1);
  const sessions = 50 * bench.scaleCount(2000);
  await createSessions('idle', sessions / 50);
  const after = await measureIdleUsage(bench, steerq, redis, 2);

  const name = `${sessions} more idle sessions`;
  bench.reportMetric(`${name}: process heap per session`, (after.heap - before.heap) / sessions, 'bytes');
  bench.reportMetric(`${name}: added connections`, after.connected_clients - before.connected_clients, '', {
    atMost: 0,
  });
  bench.reportMetric(`${name}: subscriptions`, after.pubsubshard_channels, '', { atMost: 0 });
  bench.reportMetric(`${name}: CPU at rest before, with Redis`, before.cpu, 'ms/s');
  bench.reportMetric(`${name}: CPU at rest after, with Redis`, after.cpu, 'ms/s');
  bench.reportMetric(
    `${name}: Redis memory per session of one run`,
    (after.used_memory - before.used_memory) / sessions,
    'bytes',
  );

  const extraRunsPerClient = bench.scaleCount(100);
  await runClosedLoop(50, extraRunsPerClient, (clientIndex) => executeStandardRun(steerq.url, `idle-${clientIndex}-0`));
  bench.reportMetric(
    'Redis memory per further run',
    ((await getRedisInfo(redis)).used_memory - after.used_memory) / (50 * extraRunsPerClient),
    'bytes',
  );
}

async function measureArchivedSessions(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const config = { archive: { directory: bench.createTempDirectory(), afterIdleMs: 1000 } };
  const { url } = await bench.startSteerq({ redis, model, config });
  const runsPerClient = bench.scaleCount(100);
  async function createSessions(name: string): Promise<number> {
    await runClosedLoop(50, runsPerClient, (clientIndex, index) =>
      executeStandardRun(url, `${name}-${clientIndex}-${index}`),
    );
    await waitUntil(async () => ((await redis.call('KEYS', 'steerq:*:log:*')) as string[]).length === 0, {
      timeoutMs: 120_000,
    });
    return (await getRedisInfo(redis)).used_memory;
  }

  const before = await createSessions('first');
  bench.reportMetric(
    'Redis memory per archived session',
    ((await createSessions('second')) - before) / (50 * runsPerClient),
    'bytes',
  );
}

export default async function runCapacitySuite(bench: Bench): Promise<void> {
  for (const runMeasurement of [measureConcurrentRuns, measureArchivedSessions, measureIdleSessions]) {
    await runMeasurement(bench);
    await bench.stopAll();
  }
}
