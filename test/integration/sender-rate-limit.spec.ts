import { randomUUID } from 'node:crypto';
import { IngestionModule, IngestionService } from '#libs/ingestion';
import { getSenderKey, SenderRateLimiter } from '../../libs/ingestion/src/sender-rate-limiter.ts';
import { RedisServer } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const LIMIT = 3;
const DEFAULT_LIMIT = 6000;
const resources = new AsyncDisposableStack();
let redis, replicas, defaultLimiters, sender;

beforeAll(async () => {
  const server = resources.adopt(await RedisServer.start(), (each) => each.stop());
  const openReplica = async (senderPerMinute) =>
    resources.use(
      await openEventStore(server.url, { config: { limits: { senderPerMinute } }, imports: [IngestionModule] }),
    );
  const processes = await Promise.all([LIMIT, LIMIT, undefined, undefined].map(openReplica));
  redis = processes[0].redis.commands;
  replicas = processes.slice(0, 2).map(({ app }) => app.get(IngestionService));
  defaultLimiters = processes.slice(2).map(({ app }) => app.get(SenderRateLimiter));
});
beforeEach(() => void (sender = { id: randomUUID() }));
afterAll(() => resources.disposeAsync());

const postMessage = (replicaIndex, fields = {}, tenant = 'shop') =>
  replicas[replicaIndex % 2].postMessage(`${tenant}:${sender.id}`, { text: 'A', sender, ...fields }, { tenant });
const countFulfilled = async (count, action) =>
  (await Promise.allSettled(Array.from({ length: count }, (_, index) => action(index)))).filter(
    ({ status }) => status === 'fulfilled',
  ).length;

test('a low limit is exact across replicas, until its window ends', async () => {
  expect(await countFulfilled(10, postMessage)).toBe(LIMIT);
  await expect(postMessage(0)).rejects.toMatchObject({
    code: 'rate-limited',
    retryAfterMs: expect.closeTo(60_000, -4.5),
  });

  const [windowKey] = await redis.keys('steerq:sender-rate:*');
  await redis.pexpire(windowKey, 0);
  expect(await countFulfilled(10, postMessage)).toBe(LIMIT);
});

test('it counts by tenant, channel, account and sender id, and not by chat', async () => {
  await countFulfilled(LIMIT, postMessage);

  await postMessage(0, {}, 'bank');
  await postMessage(0, { route: { channel: 'slack' } });
  await postMessage(0, { route: { account: 'second' } });
  expect(await countFulfilled(5, (index) => postMessage(index, { sender: { name: 'No id' } }))).toBe(5);
  await expect(postMessage(0, { route: { chat: '1' } })).rejects.toThrow('limits.senderPerMinute');
});

test('a duplicate takes no token, and is answered past the limit', async () => {
  for (let index = 0; index < 5; index++) await postMessage(index, { id: 'm1' });
  expect(await countFulfilled(5, () => postMessage(0))).toBe(LIMIT - 1);

  expect(await postMessage(1, { id: 'm1' })).toMatchObject({ duplicate: true });
  await expect(postMessage(1, { id: 'm2' })).rejects.toMatchObject({ code: 'rate-limited' });
});

test('the default limit holds within 1% for each further replica, with a Redis call for each block', async () => {
  const senderKey = getSenderKey({ sender });
  const countScriptCalls = async () =>
    (await redis.info('commandstats'))
      .matchAll(/cmdstat_eval\w*:calls=(\d+)/g)
      .reduce((sum, [, count]) => sum + Number(count), 0);
  await redis.config('RESETSTAT');
  await countFulfilled(1000, (index) => defaultLimiters[0].consumeToken(`${senderKey} ${index}`));
  expect(await countScriptCalls()).toBe(0);

  const consumeTokens = (limiter) => countFulfilled(DEFAULT_LIMIT + 100, () => limiter.consumeToken(senderKey));
  expect([await consumeTokens(defaultLimiters[0]), await consumeTokens(defaultLimiters[1])]).toEqual([6000, 60]);
  expect(await countScriptCalls()).toBe(101);
});
