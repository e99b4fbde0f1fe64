// The feed below the HTTP API, with several processes' event stores on one real Redis.
import { EventStoreRepository, FeedQueryService, getSessionKeys, SHARDS } from '#libs/event-store';
import { DEFAULT_SETTINGS } from '#libs/session';
import { FeedRepository } from '../../libs/event-store/src/feed/feed.repository.ts';
import { RedisCluster, RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { findKeysContaining } from '../support/redis-dump.ts';

const FEED_CONFIG = { feed: { retentionMs: 3_600_000 } };

let cleanup: AsyncDisposableStack;
beforeEach(() => (cleanup = new AsyncDisposableStack()));
afterEach(() => cleanup.disposeAsync());

const startRedis = async (settings = {}) => cleanup.adopt(await RedisServer.start(settings), (redis) => redis.stop());

async function openStore({ url }: { url: string }, config: object = FEED_CONFIG) {
  const store = cleanup.use(await openEventStore(url, { config }));
  const readBatch = (query = {}) =>
    store.app.get(FeedQueryService).readBatch({ limit: 1000, canRead: () => true, ...query });
  return {
    ...store,
    repository: store.app.get(FeedRepository),
    readBatch,
    readTexts: async (query = {}) => (await readBatch(query)).items.map(({ event }) => event.text),
    /** One commit, with an event for each text. */
    commitTexts: (key: string, texts: string[], tenant?: string) => {
      const policy = {
        defaults: { ...DEFAULT_SETTINGS, cap: 10_000 },
        gatherMs: 0,
        role: {},
        tenant: { requested: tenant },
      };
      const session = store.eventStore.getSession(key);
      return Promise.all(
        texts.map((text) =>
          session.executeCommand({ type: 'receive', message: { id: text.slice(0, 9), text }, policy }),
        ),
      );
    },
  };
}

test("pages of any size return each event once, in its session's order, on Cluster", async () => {
  const cluster = cleanup.adopt(new RedisCluster(), (topology) => topology.stop());
  await cluster.start();
  const store = await openStore(cluster);
  const keys = Array.from({ length: 40 }, (_, index) => `session-${index}`);
  for (const texts of [['1', '2', '3'], ['4'], ['5', '6']])
    await Promise.all(keys.map((key) => store.commitTexts(key, texts)));
  const expectedTexts = Object.fromEntries(keys.map((key) => [key, '123456']));

  for (const limit of [7, 1000]) {
    const textsByKey = {};
    for (let batch = { hasMore: true }; batch.hasMore;) {
      batch = await store.readBatch({ cursor: batch.cursor, limit });
      expect(batch.items.length).toBeLessThanOrEqual(limit);
      for (const { event } of batch.items)
        textsByKey[event.sessionKey] = (textsByKey[event.sessionKey] ?? '') + event.text;
    }
    expect(textsByKey).toEqual(expectedTexts);
  }
  const { items } = await store.readBatch();
  expect((await store.readBatch({ cursor: items[100].cursor })).items).toHaveLength(139);

  await store.archiveRepository.eraseSession(keys[0], store.eventStore.getSession(keys[0]).version);
  expect(await store.readTexts()).toHaveLength(234);
  expect(await store.repository.trimShard(0, -7_200_000)).toBe(false);
});

test('a page is bounded in bytes, within a commit too', async () => {
  const store = await openStore(await startRedis());
  await store.commitTexts(
    'large',
    Array.from({ length: 30 }, (_, index) => String(index).padEnd(200_000)),
  );

  const first = await store.readBatch();
  const second = await store.readBatch({ cursor: first.cursor });
  expect([first, second].map(({ items, hasMore }) => [items.length, hasMore])).toEqual([
    [20, true],
    [10, false],
  ]);
});

test("a tenant's cursor advances past other tenants' events", async () => {
  const store = await openStore(await startRedis());
  await store.commitTexts('own', ['A'], 'shop');
  await store.commitTexts('other', ['B'], 'bank');

  const { items, cursor } = await store.readBatch({ tenant: 'shop' });
  expect(items.map(({ event }) => event)).toMatchObject([{ sessionKey: 'own', tenant: 'shop', seq: 1, text: 'A' }]);
  expect(cursor).toBe((await store.readBatch()).cursor);
});

test('archiving keeps events, a restore repeats none, and erasure removes them although the key is reused', async () => {
  const redis = await startRedis();
  const store = await openStore(redis);
  const { archiveRepository: archive } = store;
  await store.commitTexts('private-key', ['secret-1', 'secret-2']);
  const { cursor } = await store.readBatch({ limit: 1 });
  const { keys, version } = store.eventStore.getSession('private-key');
  const contents = await store.app.get(EventStoreRepository).readContents(keys, version);

  await archive.archiveSession('private-key', version, 'file');
  expect(await store.readTexts()).toEqual(['secret-1', 'secret-2']);
  await archive.restoreSession('private-key', contents, await archive.locateSession('private-key'));
  expect(await store.readTexts()).toEqual(['secret-1', 'secret-2']);

  await archive.eraseSession('private-key', version);
  expect([await findKeysContaining(redis.url, 'secret'), await findKeysContaining(redis.url, 'private')]).toEqual([
    [],
    [],
  ]);
  await store.commitTexts('private-key', ['new']);
  expect([await store.readTexts(), await store.readTexts({ cursor })]).toEqual([['new'], ['new']]);
});

test('trimming expires exactly the cursors that have missed an event', async () => {
  const redis = await startRedis();
  const store = await openStore(redis, { feed: { retentionMs: 1000 } });
  const { cursor: initialCursor } = await store.readBatch();
  await store.commitTexts('key', ['old-1', 'old-2']);
  const [partial, complete] = (await store.readBatch({ cursor: initialCursor })).items;

  await waitUntil(async () => (await store.redis.commands.keys('*:feed-events:*')).length === 0);
  await store.commitTexts('key', ['new']);
  for (const cursor of [initialCursor, partial.cursor])
    await expect(store.readBatch({ cursor })).rejects.toMatchObject({ code: 'cursor-expired' });
  expect([await store.readTexts({ cursor: complete.cursor }), await store.readTexts()]).toEqual([['new'], ['new']]);
});

test('a trim during a read is not mistaken for an erasure', async () => {
  const store = await openStore(await startRedis());
  const { repository } = store;
  await store.commitTexts('key', ['A']);
  const readCommits = repository.readCommits.bind(repository);
  repository.readCommits = async (pointers) => {
    await repository.trimShard(pointers[0].shardIndex, -7_200_000);
    return readCommits(pointers);
  };

  await expect(store.readBatch()).rejects.toMatchObject({ code: 'cursor-expired' });
});

test('a cursor whose entry Redis has lost is rejected, even after the feed has passed it', async () => {
  const redis = await startRedis();
  const store = await openStore(redis);
  const { cursor: initialCursor } = await store.readBatch();
  await store.commitTexts('key', ['lost']);
  const { cursor } = await store.readBatch();
  const { feedKey } = getSessionKeys('key').shard;
  const [[lastEntryId]] = await store.redis.commands.xrevrange(feedKey, '+', '-');
  await redis.call('XDEL', feedKey, lastEntryId);
  await store.commitTexts('key', ['later']);
  await expect(store.readBatch({ cursor })).rejects.toMatchObject({ code: 'cursor-lost' });

  await redis.call('FLUSHALL');
  await store.commitTexts('key', ['new']);
  expect(await store.readTexts()).toEqual(['new']);
  await expect(store.readBatch({ cursor: initialCursor })).rejects.toMatchObject({ code: 'cursor-lost' });
});

test('an event is returned only once the replica has it', async () => {
  const primary = await startRedis({ 'repl-diskless-sync-delay': '0' });
  const replica = await startRedis();
  await replica.call('REPLICAOF', '127.0.0.1', primary.port);
  await waitUntil(async () => String(await primary.call('INFO', 'replication')).includes('state=online'));
  const store = await openStore(primary);
  const { cursor } = await waitUntil(() => store.readBatch().catch(() => undefined));

  replica.process.suspendProcess();
  await store.commitTexts('key', ['A']);
  await expect(store.readBatch({ cursor })).rejects.toThrow(/replica/);
  replica.process.resumeProcess();
  expect(await waitUntil(() => store.readTexts({ cursor }).catch(() => undefined))).toEqual(['A']);
});

test('a process without the setting costs nothing until another enables the feed, and then writes to it', async () => {
  const redis = await startRedis();
  const earlier = await openStore(redis, {});
  await expect(earlier.readBatch()).rejects.toThrow('Set feed.retentionMs.');
  await waitUntil(async () => {
    await redis.call('CONFIG', 'RESETSTAT');
    await earlier.commitTexts('before', [String(performance.now())]);
    return !String(await redis.call('INFO', 'commandstats')).includes('cmdstat_xlen');
  });
  expect(await redis.call('KEYS', '*feed*')).toEqual([]);

  const configured = await openStore(redis);
  const later = await openStore(redis, {});
  await earlier.commitTexts('first', ['A']);
  await later.commitTexts('second', ['B']);
  expect(new Set(await configured.readTexts())).toEqual(new Set(['A', 'B']));
});

test('a feed that no process renews is removed', async () => {
  const redis = await startRedis();
  const store = await openStore(redis);
  await store.commitTexts('key', ['A']);
  const { shard } = getSessionKeys('key');
  await redis.call('HSET', shard.feedSettingsKey, 'renewedAt', 0);

  await store.repository.trimShard(SHARDS.indexOf(shard), 0);
  await (await openStore(redis, {})).commitTexts('key', ['B']);
  expect(await redis.call('KEYS', `${shard.feedKey}*`)).toEqual([]);
});
