// The lists and counts of sessions, with many stored. LIST_ON_CLUSTER=1 runs it on Redis Cluster.
import assert from 'node:assert/strict';
import type { RedisServer } from '../../support/index.ts';
import { RedisCluster } from '../../support/redis-topologies.ts';
import type { Bench } from '../bench.ts';
import { requestJson, postMessage } from '../http.ts';
import { runClosedLoop } from '../measure.ts';
import { getRedisInfo } from '../redis-info.ts';

const CONCURRENCY = 50;
const SHARD_COUNT = 32;
const REQUEST_COUNT = 20;
const PAGE_SIZE = 50;
const createSessionKey = (index: number) => `telegram:main:${100_000_000 + index}`;

async function readCpuMs(redis: RedisServer): Promise<number> {
  const info = await getRedisInfo(redis);
  return 1000 * (info.used_cpu_sys! + info.used_cpu_user!);
}

async function startRedis(bench: Bench) {
  if (!process.env.LIST_ON_CLUSTER) return { redis: await bench.startRedis() };
  const topology = new RedisCluster();
  bench.onStop(() => topology.stop());
  await topology.start();
  return { redis: topology.servers[0]!, env: { STEERQ_REDIS_URL: topology.url } };
}

export default async function runSessionListSuite(bench: Bench): Promise<void> {
  const [storage, model] = await Promise.all([startRedis(bench), bench.startModel()]);
  const { url } = await bench.startSteerq({ ...storage, model });
  const sessionCount = CONCURRENCY * bench.scaleCount(2000);
  // The older half is one tenant's, which is the worst case of a scan by activity. The rest are spread over 20.
  const getTenant = (index: number) => (index < sessionCount / 2 ? 'dormant' : `tenant-${index % 20}`);
  await runClosedLoop(CONCURRENCY, sessionCount / CONCURRENCY, async (clientIndex, iteration) => {
    const index = iteration * CONCURRENCY + clientIndex;
    const sender = { id: `${700_000_000 + index}`, name: index === 0 ? 'Ödön Ritka' : `Customer Number ${index}` };
    await postMessage(url, createSessionKey(index), { text: '/status', sender, tenant: getTenant(index) });
    if (index % 10 === 0) await requestJson(`${url}/v1/sessions/${createSessionKey(index)}/pause`, {});
  });

  const measureRequest = async (
    description: string,
    path: string,
    checkBody: (body: { sessions: unknown[]; paused: number }) => void,
  ) => {
    const cpuMsBefore = await readCpuMs(storage.redis);
    const { p50 } = await runClosedLoop(1, REQUEST_COUNT, async () =>
      checkBody(await requestJson(`${url}/v1/${path}`)),
    );
    bench.reportMetric(`${sessionCount} sessions: ${description}`, p50, 'ms', { atMost: 100 });
    if (!process.env.LIST_ON_CLUSTER)
      bench.reportMetric(
        "  of which Redis's CPU",
        ((await readCpuMs(storage.redis)) - cpuMsBefore) / REQUEST_COUNT,
        'ms',
      );
  };
  await storage.redis.call('CONFIG', 'SET', 'slowlog-log-slower-than', '500', 'slowlog-max-len', '100000');

  const { cursor } = await requestJson(`${url}/v1/sessions`);
  const lists = [
    ['the first page', '', PAGE_SIZE],
    ['the next page', `cursor=${cursor}`, PAGE_SIZE],
    ['a search that all keys match', 'search=TELEGRAM', PAGE_SIZE],
    ['a search for the oldest key', `search=${createSessionKey(0)}`, 1],
    ['a search for the oldest sender', `search=${encodeURIComponent('öDÖN')}`, 1],
    ['a search that finds nothing', 'search=nobody', 0],
    ['a status that 10% have', 'status=paused', PAGE_SIZE],
    ['a status that none has', 'status=running', 0],
    ['a tenant with 2.5%', 'tenant=tenant-7', PAGE_SIZE],
    ['a tenant with the older half', 'tenant=dormant', PAGE_SIZE],
    ['status, tenant, agent and a rare sender', 'status=paused&tenant=dormant&agent=default&search=ritka', 1],
    ['status, tenant and a common sender', 'status=paused&tenant=dormant&search=customer', PAGE_SIZE],
    ['a status and a tenant with no overlap', 'status=paused&tenant=tenant-7', 0],
  ] as const;
  for (const [description, query, expectedCount] of lists)
    await measureRequest(description, `sessions?${query}`, ({ sessions }) =>
      assert.equal(sessions.length, expectedCount),
    );
  await measureRequest('the counts', 'session-counts', ({ paused }) => assert.equal(paused, sessionCount / 10));
  await measureRequest('the counts of a tenant with half', 'session-counts?tenant=dormant', ({ paused }) =>
    assert.equal(paused, sessionCount / 20),
  );

  // One shard's, which the first node of a cluster may not have.
  if (!process.env.LIST_ON_CLUSTER) {
    const shardBytes = Number(await storage.redis.call('MEMORY', 'USAGE', 'steerq:{0}:directory', 'SAMPLES', '0'));
    bench.reportMetric('the directory, for each session', (shardBytes * SHARD_COUNT) / sessionCount, 'bytes');
  }
  const slowCommands = (await storage.redis.call('SLOWLOG', 'GET', '-1')) as number[][];
  const longestUs = Math.max(0, ...slowCommands.map(([, , durationUs]) => durationUs!));
  bench.reportMetric(`${sessionCount} sessions: the longest Redis command`, longestUs / 1000, 'ms');
}
