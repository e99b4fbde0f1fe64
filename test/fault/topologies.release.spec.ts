import { setTimeout as sleep } from 'node:timers/promises';
import { Timings } from '#libs/config';
import { getSessionKeys } from '#libs/event-store';
import {
  describeWithApt,
  describeWithConda,
  installFromCondaForge,
  installSystemRedis,
  useProgram,
} from '../support/external-programs.ts';
import { replyWithEcho, RedisCluster, RedisSentinel, RedisServer, waitUntil, type Session } from '../support/index.ts';
import { MessageLoad } from '../support/message-load.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { findKeysContaining } from '../support/redis-dump.ts';
import { waitForStoredEvent } from '../support/stored-event.ts';
import { useCluster } from '../support/use-cluster.ts';

const FAILOVER_COUNT = 8;
const config = { messages: { queue: { debounceMs: 10 } } };

describeWithApt('with Sentinel, on Redis 7', () => {
  const topology = new RedisSentinel(1, useProgram(installSystemRedis));
  const cluster = useCluster({ topology, config, apis: 2, workers: 2 });

  it('holds back acknowledgements and unsafe tools while the replica lags, and nothing else', async () => {
    const [poster, unsafe, safe] = [cluster.createSession(), cluster.createSession(), cluster.createSession()];
    const [first, second] = [await unsafe.startRunAtModelCall('A'), await safe.startRunAtModelCall('A')];
    const [replica] = topology.initialReplicas;
    poster.model.setHandler(replyWithEcho);
    replica.process.suspendProcess();
    try {
      first.callTools('work');
      await waitForStoredEvent(cluster.redis, unsafe.key, 'tool.started');
      const postMessage = async () => (await poster.postMessage('A', { id: 'a' })).status;
      expect([await postMessage(), await postMessage()]).toEqual([503, 503]);

      second.callTools('read');
      (await safe.tools.takeNext()).returnResult();
      (await safe.model.takeNext()).sendReply('Done');
      await waitForStoredEvent(cluster.redis, safe.key, 'run.ended');
      expect(unsafe.tools.all).toEqual([]);
    } finally {
      replica.process.resumeProcess();
    }

    (await unsafe.tools.takeNext()).returnResult();
    unsafe.model.setHandler(replyWithEcho);
    expect((await poster.send('A', { id: 'a' })).duplicate).toBe(true);
  });

  it('loses no acknowledged message in a failover to a replica that had fallen behind', async () => {
    const [primary, [replica]] = [cluster.redis, topology.initialReplicas];
    const load = new MessageLoad(cluster);
    await load.waitForProgress();

    replica.process.suspendProcess();
    await primary.call('CLIENT', 'KILL', 'TYPE', 'replica');
    const witness = cluster.createSession();
    witness.model.setHandler(replyWithEcho);
    expect((await witness.postMessage('A', { id: 'a' })).status).toBe(503);
    await primary.kill();
    replica.process.resumeProcess();

    await load.waitForProgress();
    expect(await load.stopAndVerify()).toEqual({ lost: [], repeated: [] });
    expect((await witness.ask('A', { id: 'a' })).reply).toEqual({ text: 're: A' });
  }, 120_000);
});

describe.each([1, 2])('with Sentinel and %i replicas', (replicaCount) => {
  const topology = new RedisSentinel(replicaCount);
  const cluster = useCluster({ topology, config, apis: 2, workers: 2 });

  it('loses nothing in repeated forced failovers under load', async () => {
    const load = new MessageLoad(cluster);
    for (let failoverCount = 0; failoverCount < FAILOVER_COUNT; failoverCount++) {
      await load.waitForProgress();
      await topology.forceFailover();
    }
    await load.waitForProgress();
    expect(await load.stopAndVerify()).toEqual({ lost: [], repeated: [] });
  }, 600_000);
});

describeWithApt('Redis 7.0, which has no WAITAOF', () => {
  const program = useProgram(installSystemRedis);

  it.each([
    [
      { appendfsync: 'everysec' },
      /"appendfsync everysec" and no replica\. Set "appendonly yes" and "appendfsync always"/,
    ],
    [{ 'no-appendfsync-on-rewrite': 'yes' }, /Set "no-appendfsync-on-rewrite no"/],
    [
      { user: 'default on nopass ~* &* +@all -config' },
      /appendfsync setting that steerq may not read.*Allow "\+config\|get"/,
    ],
  ])('is refused with %j', async ({ user, ...settings }, expected) => {
    const redis = await RedisServer.start(settings, program);
    if (user) await redis.call('ACL', 'SETUSER', ...user.split(' '));

    await expect(openEventStore(redis.url).finally(() => redis.stop())).rejects.toThrow(expected);
  });
});

describeWithConda('on a cluster of Valkey', () => {
  const topology = new RedisCluster(useProgram(() => installFromCondaForge('valkey-server')));
  const cluster = useCluster({ topology, config, apis: 2, workers: 2 });
  const getSessionSlot = ({ key }: Session) => topology.getSlot(getSessionKeys(key).log);

  it('spreads shards and queues over the nodes', async () => {
    const paths = Array.from({ length: 60 }, (_, index) => `/v1/sessions/spread-${index}`);
    for (const path of paths) await cluster.api.sendRequest('POST', `${path}/messages`, { text: '/status' });
    for (const node of topology.primaries) {
      expect((await node.call('KEYS', 'steerq:*:log:*')).length).toBeGreaterThanOrEqual(10);
      expect((await node.call('KEYS', '*jobs*:meta')).length).toBeGreaterThanOrEqual(2);
    }
    expect((await cluster.api.sendRequest('GET', '/v1/sessions?limit=100')).body.sessions).toHaveLength(paths.length);

    for (const path of paths) await cluster.api.sendRequest('DELETE', path);
    for (const { url } of topology.primaries) expect(await findKeysContaining(url, 'spread-')).toEqual([]);
  });

  it('keeps a run, its lease and its stream through a migration that outlasts a lease', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    const following = await session.followEvents();

    await topology.migrateSlot(await getSessionSlot(session), () => sleep(new Timings().runLeaseMs + 500));
    await session.send('B');
    tool.returnResult();
    const request = await session.model.takeNext();
    await waitUntil(() => {
      request.streamText('.');
      return following.deltas.length > 0;
    });
    request.sendReply('Done');

    expect(await session.getOutcome()).toEqual({ runs: [['A', 'B']], statuses: { A: 'answered', B: 'answered' } });
    expect(await session.getEventsByType('run.resumed')).toEqual([]);
    await waitUntil(() => following.events.at(-1)?.type === 'run.ended');
    expect(following.events).toEqual(await session.getEvents());
    following.close();
  });

  it('loses no acknowledged message while its sessions and queues move to other nodes', async () => {
    const load = new MessageLoad(cluster);
    await load.waitForProgress();
    const busy = [...load.sessions.map(({ key }) => getSessionKeys(key).log), 'steerq:{1}:jobs', '{steerq:jobs}'];
    const slots = new Set(await Promise.all(busy.map((key) => topology.getSlot(key))));
    for (const slot of slots) await topology.migrateSlot(slot, () => sleep(50));
    await load.waitForProgress();
    expect(await load.stopAndVerify()).toEqual({ lost: [], repeated: [] });
  }, 120_000);

  it('loses no acknowledged message when a node dies and its replica takes over', async () => {
    const primary = topology.primaries[1];
    await topology.addReplica(primary);
    const load = new MessageLoad(cluster);
    await waitUntil(async () => String(await primary.call('INFO', 'commandstats')).includes('cmdstat_wait:'));
    await load.waitForProgress();
    await primary.kill();
    await load.waitForProgress();
    expect(await load.stopAndVerify()).toEqual({ lost: [], repeated: [] });
  }, 120_000);
});
