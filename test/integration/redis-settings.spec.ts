import { jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { logger } from '#libs/common/logger';
import { getRedisInfo, getSyncPolicy } from '#libs/redis';
import { DEFAULT_SETTINGS } from '#libs/session';
import { describeWithConda, installFromCondaForge, useProgram } from '../support/external-programs.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { findStablePort } from '../support/listen.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const postMessage = ({ eventStore }, text, key = 'key') =>
  eventStore.getSession(key).executeWithTimeout({ type: 'receive', message: { id: text, text }, policy });

let cleanup;
beforeEach(() => (cleanup = new AsyncDisposableStack()));
afterEach(() => cleanup.disposeAsync());
const startRedis = async (...args) => cleanup.adopt(await RedisServer.start(...args), (redis) => redis.stop());
const openStore = async (...args) => cleanup.use(await openEventStore(...args));
afterEach(() => jest.restoreAllMocks());

async function startPrimaryWithReplica(settings, program?) {
  const [primary, replica] = await Promise.all([
    startRedis({ ...settings, 'repl-diskless-sync-delay': '0' }, program),
    startRedis({}, program),
  ]);
  await replica.call('REPLICAOF', '127.0.0.1', primary.port);
  await waitUntil(async () => String(await primary.call('INFO', 'replication')).includes('state=online'));
  return primary;
}

test('a page of events waits until they are durable', async () => {
  const redis = await startRedis();
  const store = await openStore(redis.url);
  await postMessage(store, 'A');
  await redis.call('CONFIG', 'SET', 'appendfsync', 'no');
  await waitUntil(() => store.redis.durability.isActive);

  await expect(store.queries.getDurableEvents('key', 0, 10)).rejects.toThrow('"appendfsync always"');

  await redis.call('CONFIG', 'SET', 'appendfsync', 'always');
  await waitUntil(() => !store.redis.durability.isActive);
  expect(await store.queries.getDurableEvents('key', 0, 10)).toHaveLength(1);
});

test('a Redis that never syncs is refused, unless the risk is accepted', async () => {
  const { url } = await startRedis({ appendfsync: 'no' });

  await expect(openStore(url)).rejects.toThrow(/"appendfsync no" and no replica\. Set .*"appendfsync always"/);
  expect(await postMessage(await openStore(url, { config: { redis: { acceptDataLoss: true } } }), 'A')).toHaveLength(1);
});

test('a primary with a replica and no append-only file is used, with a warning about its restart', async () => {
  const warn = jest.spyOn(logger, 'warn').mockImplementation(() => {});
  const { url } = await startPrimaryWithReplica({ appendonly: 'no' });

  expect(await postMessage(await openStore(url), 'A')).toHaveLength(1);
  expect(warn).toHaveBeenCalledWith(expect.stringMatching(/restarts before a failover.*no append-only file/));
});

test('a refused CONFIG GET is repeated after a minute, and not before', async () => {
  const redis = await startRedis();
  const client = cleanup.adopt(new Redis(redis.url), (connection) => connection.disconnect());
  const info = await getRedisInfo(client);
  await redis.call('ACL', 'SETUSER', 'default', '-config');
  const refusedPolicy = await getSyncPolicy(client, info);
  await redis.call('ACL', 'SETUSER', 'default', '+config');
  expect(await getSyncPolicy(client, info)).toEqual(refusedPolicy);

  jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 60_000);

  expect(await getSyncPolicy(client, info)).toEqual({ kind: 'always' });
});

test('a sentinel that has never reached the primary does not block writes', async () => {
  const primary = await startRedis();
  const startSentinel = (port) => startRedis({}, { sentinelConfig: `sentinel monitor main 127.0.0.1 ${port} 2\n` });
  const sentinels = await Promise.all([primary.port, primary.port, await findStablePort()].map(startSentinel));
  const { run_id: runId } = await getRedisInfo(cleanup.adopt(new Redis(primary.url), (client) => client.disconnect()));
  for (const sentinel of sentinels.slice(0, 2))
    await waitUntil(async () => String(await sentinel.call('SENTINEL', 'MASTER', 'main')).includes(runId));

  const store = await openStore(`redis+sentinel://${sentinels.map(({ port }) => `127.0.0.1:${port}`).join(',')}/main`);

  expect(await postMessage(store, 'A')).toHaveLength(1);
});

describeWithConda('a Redis that has WAITAOF', () => {
  const program = useProgram(() => installFromCondaForge('redis-server'));

  test('with appendfsync everysec, a message is acknowledged only once it is synced', async () => {
    const redis = await startRedis({ appendfsync: 'everysec' }, program);
    const store = await openStore(redis.url);
    await postMessage(store, 'A');
    expect(await redis.call('INFO', 'commandstats')).toContain('cmdstat_waitaof:');

    await redis.call('CONFIG', 'SET', 'appendfsync', 'no');
    await expect(postMessage(store, 'B')).rejects.toThrow('"appendfsync always"');

    await redis.call('CONFIG', 'SET', 'appendfsync', 'always');
    await waitUntil(() => !store.redis.durability.isActive);
    expect(await postMessage(store, 'C')).toHaveLength(1);
  });

  test('with a replica too, a message waits for the sync, whatever redis.waitForReplica is', async () => {
    const primary = await startPrimaryWithReplica({ appendfsync: 'everysec' }, program);

    for (const waitForReplica of [true, false]) {
      await primary.call('CONFIG', 'RESETSTAT');
      await postMessage(await openStore(primary.url, { config: { redis: { waitForReplica } } }), `${waitForReplica}`);

      const commandStats = String(await primary.call('INFO', 'commandstats'));
      expect(commandStats).toContain('cmdstat_waitaof:');
      expect(commandStats.includes('cmdstat_wait:')).toBe(waitForReplica);
    }
  });
});
