import { waitUntil } from '../support/index.ts';
import { ChannelsCluster, FakeDiscord, FakeSlack, FakeTelegram } from '../support/platforms/index.ts';

const PLATFORMS = [new FakeTelegram(), new FakeSlack({ socket: true }), new FakeDiscord()];

const channels = new ChannelsCluster(PLATFORMS);
beforeAll(() => channels.start());
afterEach(() => setMaxMemory(0));
afterAll(() => channels.stop());

const setMaxMemory = (bytes: number) => channels.cluster.redis.call('CONFIG', 'SET', 'maxmemory', bytes);

test('a reply is delivered at maxmemory, after a failed attempt too', async () => {
  const session = channels.getWebhookSession('full');
  await session.send('A', { route: { channel: 'webhook', account: undefined, chat: 'full' } });
  const request = await session.model.takeNext();
  channels.endpoint.injectedResponses.set(session.key, [{ status: 502 }]);
  await setMaxMemory(1);

  request.sendReply('Done');

  await session.waitForEvent('delivery.completed');
  expect(channels.endpoint.requests.at(-1).body.data.text).toBe('Done');
  expect((await session.postMessage('B')).status).toBe(503);
});

test.each(PLATFORMS.map((platform) => [platform.name, platform]))(
  'on %s, /stop does not wait behind a refused message, and later cancels it',
  async (_, platform) => {
    const chat = platform.createChat();
    const session = channels.getSession(chat);
    chat.sendMessage('A');
    await session.model.takeNext();
    await channels.cluster.redis.call('CONFIG', 'RESETSTAT');
    await setMaxMemory(1);

    chat.sendMessage('B');
    // So that a poll fetches the command separately.
    await waitUntil(async () => /errorstat_OOM/.test(await channels.cluster.redis.call('INFO', 'errorstats')));
    chat.sendMessage('/stop');
    await session.waitForEvent('run.ended');
    await setMaxMemory(0);

    await session.waitForEvent('message.settled', 3);
    const events = await session.getEvents();
    expect(events.flatMap(({ type, text }) => (type === 'message.received' ? text : []))).toEqual(['A', 'B', '/stop']);
    await session.waitUntilIdle();
  },
);
