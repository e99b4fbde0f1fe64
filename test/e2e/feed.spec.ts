import { Client, type FeedPage } from '#libs/client';
import { EventStreamReader } from '../support/http.ts';
import { ModelServer, replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const TOKEN = 'an-operator-token-for-this-test';
const SHOP_KEY = 'the-secret-of-the-shop-key';
const modelServer = new ModelServer();
modelServer.handler = replyWithEcho;
const cluster = useCluster({
  modelServer,
  env: { STEERQ_TOKEN: TOKEN },
  config: {
    feed: { retentionMs: 3_600_000 },
    agents: { internal: {} },
    access: { keys: { shop: { secret: SHOP_KEY, prefix: 'shop:' } } },
  },
});

const createClient = (token = TOKEN): Client => new Client({ url: cluster.api.getNextUrl(), token });

async function createAnsweredSession(key: string, fields = {}) {
  const session = cluster.createSession(key);
  await session.ask('A', fields);
  await session.waitUntilIdle();
  return session;
}

test("the operator reads every session's log, and a key only its tenant's under its prefix and agents", async () => {
  const sessions = await Promise.all([
    createAnsweredSession('shop:own', { tenant: 'shop' }),
    createAnsweredSession('shop:other-tenant', { tenant: 'bank' }),
    createAnsweredSession('shop:other-agent', { tenant: 'shop', agent: 'internal' }),
    createAnsweredSession('other-prefix', { tenant: 'shop' }),
  ]);
  const { events, cursor } = await createClient().events();
  const eventsByKey = Object.groupBy(events, ({ sessionKey }) => sessionKey);
  for (const session of sessions) expect(eventsByKey[session.key]).toMatchObject(await session.getEvents());
  expect(await createClient(SHOP_KEY).events()).toEqual({ events: eventsByKey['shop:own'], cursor });
  expect(await createClient().events({ limit: 1 })).toMatchObject({ events: [events[0]], hasMore: true });

  await createClient().session('shop:own').erase();
  expect((await createClient(SHOP_KEY).events()).events).toEqual([]);
});

test('a follower gets live events and cursors through a restart of Redis, and resumes from any event', async () => {
  const { cursor } = await createClient().events();
  const controller = new AbortController();
  const pages: FeedPage[] = [];
  const following = (async () => {
    for await (const page of createClient(SHOP_KEY).follow({ cursor, signal: controller.signal })) pages.push(page);
  })();
  await createAnsweredSession('unseen');
  await waitUntil(() => pages.some((page) => page.cursor !== cursor));
  await cluster.redis.kill();
  await cluster.resetFaults();
  const expectedEvents = await (await createAnsweredSession('shop:live', { tenant: 'shop' })).getEvents();
  await waitUntil(() => pages.some(({ events }) => events[0]?.type === 'run.ended'));
  controller.abort();
  await following;
  expect(pages.flatMap(({ events }) => events)).toMatchObject(expectedEvents);

  const headers = { ...cluster.api.headers, 'last-event-id': pages.find(({ events }) => events[0]).cursor };
  const stream = await EventStreamReader.start(cluster.api.getNextUrl(), '/v1/events', headers);
  await waitUntil(() => stream.hasEvent('run.ended'));
  stream.close();
  expect(stream.stored).toMatchObject(expectedEvents.slice(1));
});

test('an invalid or unknown cursor gets an error, on a stream too', async () => {
  await expect(createClient().events({ cursor: '17' })).rejects.toMatchObject({ status: 400 });
  await expect(
    createClient()
      .follow({ cursor: Array(32).fill('1').join('.') })
      .next(),
  ).rejects.toMatchObject({
    status: 410,
    problem: { code: 'cursor-lost' },
  });
});
