import { Redis } from 'ioredis';
import { getSessionKeys } from '#libs/event-store';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { ChannelsCluster, FakeDiscord, FakeSlack, FakeTelegram, type Chat } from '../support/platforms/index.ts';

const telegram = new FakeTelegram();
const slack = new FakeSlack({ socket: true });
const discord = new FakeDiscord();
const postingPlatforms = [new FakeTelegram({ account: 'hooked', webhook: true }), new FakeSlack({ account: 'events' })];
const PLATFORMS = [telegram, slack, discord, ...postingPlatforms];

const channels = new ChannelsCluster(PLATFORMS, {
  workers: 2,
  timeScale: 0.5,
  config: { messages: { inbound: { byChannel: { discord: 300 } } } },
});
beforeAll(() => channels.start());
afterEach(() => {
  if (channels.violations.length > 0) throw new Error(channels.violations.join('\n'));
});
afterAll(() => channels.stop());

function getEchoSession(chat: Chat) {
  const session = channels.getSession(chat);
  session.model.setHandler(replyWithEcho);
  return session;
}

test('three bots and a webhook feed two workers while the channels process is killed', async () => {
  const [leader] = channels.replicas;
  await channels.cluster.startProcess('channels');
  const chats = PLATFORMS.map((platform) => platform.createChat());
  const webhook = channels.getWebhookSession('w');
  const sessions = [...chats.map((chat) => channels.getSession(chat)), webhook];
  const sendToAllChats = (text: string) => {
    for (const chat of chats) chat.sendMessage(`${text} in ${chat.id}`);
    return webhook.send(`${text} in w`, { route: { channel: 'webhook', account: undefined, chat: 'w' } });
  };

  // A is answered before the kill, B's reply is created while there is no leader, and C arrives while no bot is connected.
  await sendToAllChats('A');
  for (const session of sessions) replyWithEcho(await session.model.takeNext());
  for (const session of sessions) await session.waitForEvent('delivery.completed');
  await sendToAllChats('B');
  const modelRequests = await Promise.all(sessions.map((session) => session.model.takeNext()));
  await leader!.kill();
  modelRequests.forEach(replyWithEcho);
  for (const session of sessions) session.model.setHandler(replyWithEcho);
  await sendToAllChats('C');

  for (const session of sessions) await session.waitForEvent('delivery.completed', 3);
  const getExpectedReplies = (id: string) => ['A', 'B', 'C'].map((text) => `re: ${text} in ${id}`);
  expect(chats.map(({ texts }) => texts)).toEqual(chats.map(({ id }) => getExpectedReplies(id)));
  expect((await channels.endpoint.waitForRequests(webhook.key, 3)).map(({ body }) => body.data.text)).toEqual(
    getExpectedReplies('w'),
  );
  expect(discord.loginCount).toBe(1);
});

test('a crash repeats only the part in flight, and none on Discord; a preview outlives it', async () => {
  const [leader] = channels.replicas;
  await channels.cluster.startProcess('channels');
  const streamedChat = slack.createChat();
  streamedChat.sendMessage('A');
  const streamingRequest = await channels.getSession(streamedChat).model.takeNext();
  streamingRequest.streamText('Before');
  await channels.getSession(streamedChat).waitForEvent('delivery.previewed');

  const chats = [telegram.createChat(), discord.createChat()];
  for (const chat of chats) {
    const createParagraph = (letter: string) => letter.repeat(chat.platform === telegram ? 4000 : 1900);
    chat.injectedFaults.push(undefined, 'noResponse');
    chat.sendMessage('A');
    (await channels.getSession(chat).model.takeNext()).sendReply(['a', 'b', 'c'].map(createParagraph).join('\n\n'));
  }
  for (const chat of chats) await chat.waitForMessages(2);
  await leader!.kill();
  streamingRequest.sendReply(' and after');

  for (const chat of [...chats, streamedChat]) await channels.getSession(chat).waitForEvent('delivery.completed');
  expect(chats.map(({ texts }) => texts.map((text) => text[0]).join(''))).toEqual(['abbc', 'abc']);
  expect(streamedChat.texts).toEqual(['Before and after']);
});

test('after a restart nothing is sent again, and a delivery whose job was lost is sent', async () => {
  await channels.waitUntilConnected();
  const chats = PLATFORMS.map((platform) => platform.createChat());
  for (const chat of chats) chat.sendMessage('A');
  for (const chat of chats) await getEchoSession(chat).waitForEvent('delivery.completed');
  expect(await channels.replicas[0]!.terminate()).toEqual({ code: 0, signal: null });

  const redis = new Redis(channels.cluster.redis.url);
  const waitListKey = '{steerq:deliveries}:deliveries.discord:wait';
  await channels
    .getSession(chats[2]!)
    .ask('/status', { route: { channel: 'discord', account: undefined, chat: chats[2]!.id } });
  await waitUntil(async () => (await redis.lrange(waitListKey, 0, -1)).some((id) => id.startsWith('msg_')));
  await redis.del(await redis.keys('{steerq:deliveries}:*'));
  redis.disconnect();

  await channels.cluster.startProcess('channels');
  await chats[2]!.waitForMessages(2);
  for (const chat of chats) chat.sendMessage('B');
  for (const chat of chats) await waitUntil(() => chat.texts.includes('re: B'));
  expect(chats.map(({ texts }) => texts)).toEqual(
    chats.map(({ platform }) => ['re: A', ...(platform === discord ? ['Idle. Nothing is waiting.'] : []), 're: B']),
  );
  expect(discord.loginCount).toBe(1);
});

test('while Redis is unavailable no update is acknowledged, and afterwards each is answered', async () => {
  await waitUntil(() => PLATFORMS.every(({ unacknowledgedCount }) => unacknowledgedCount === 0));
  const [replica] = channels.replicas;
  const outputOffset = replica!.output.length;
  await channels.cluster.redis.process.kill();
  const chats = PLATFORMS.map((platform) => platform.createChat());
  for (const chat of chats) chat.sendMessage('A');
  await waitUntil(() => replica!.output.includes('lost its lease', outputOffset));
  expect(PLATFORMS.filter(({ unacknowledgedCount }) => unacknowledgedCount === 0)).toEqual([discord]);

  await channels.cluster.resetFaults();
  for (const chat of chats) await getEchoSession(chat).waitForEvent('delivery.completed');
  expect(chats.map(({ texts }) => texts)).toEqual(chats.map(() => ['re: A']));
});

async function getReceivedTexts(chat: Chat, count: number): Promise<string[]> {
  const session = getEchoSession(chat);
  await session.waitForEvent('message.received', count);
  return (await session.getEvents()).flatMap((event) => (event.type === 'message.received' ? event.text : []));
}

test('a slow download or an unreadable session delays only its chat, which keeps its order through a crash', async () => {
  await channels.waitUntilConnected();
  const createChats = (): Chat[] => PLATFORMS.map((platform) => platform.createChat());
  const [slowChats, brokenChats, otherChats] = [createChats(), createChats(), createChats()];
  const downloadGate = Promise.withResolvers<void>();
  for (const platform of PLATFORMS) platform.downloadGate = downloadGate.promise;
  const redis = new Redis(channels.cluster.redis.url);
  using _connection = { [Symbol.dispose]: () => redis.disconnect() };
  const brokenKeys = brokenChats.map((chat) => getSessionKeys(channels.getSession(chat).key).meta);
  for (const key of brokenKeys) await redis.set(key, 'not a hash');
  const waitForBacklogs = (length: number) =>
    waitUntil(async () => {
      const lengths = await Promise.all(
        (await redis.keys('steerq:{channels}:backlog:*')).map((key) => redis.llen(key)),
      );
      const isAcknowledged = PLATFORMS.every(({ unacknowledgedCount }) => unacknowledgedCount === 0);
      return isAcknowledged && lengths.filter((each) => each >= length).length === (length && 2 * PLATFORMS.length);
    });

  const file = { name: 'a.txt', mediaType: 'text/plain', data: Buffer.from('Content') };
  for (const chat of slowChats) chat.sendMessage('A', { file });
  for (const chat of brokenChats) chat.sendMessage('A');
  await waitForBacklogs(1);
  for (const chat of [...slowChats, ...brokenChats, ...otherChats]) chat.sendMessage('B');
  for (const chat of otherChats) expect(await getReceivedTexts(chat, 1)).toEqual(['B']);
  await waitForBacklogs(2);
  await waitUntil(() => PLATFORMS.every(({ downloadCount }) => downloadCount > 0));

  await channels.replicas[0]!.kill();
  downloadGate.resolve();
  await redis.del(brokenKeys);
  await channels.cluster.startProcess('channels');
  for (const chat of [...slowChats, ...brokenChats]) expect(await getReceivedTexts(chat, 2)).toEqual(['A', 'B']);
  for (const chat of slowChats)
    expect((await channels.getSession(chat).waitForEvent('message.received')).attachments).toHaveLength(1);
  await waitForBacklogs(0);
  await channels.waitUntilConnected();
});

test('a crash between the parts of an album or a split text loses and repeats none', async () => {
  await channels.waitUntilConnected();
  const platforms = [telegram, postingPlatforms[0]!];
  const [albumChats, textChats] = [0, 1].map(() => platforms.map((platform) => platform.createChat()));
  const sendPicture = (chat: Chat, text: string) =>
    chat.sendMessage(text, { album: '1', file: { name: '', mediaType: 'image/jpeg', data: Buffer.from(text + '.') } });
  const [leader] = channels.replicas;
  for (const chat of albumChats) sendPicture(chat, 'A');
  for (const chat of textChats) chat.sendMessage('a'.repeat(4096));
  await waitUntil(() => platforms.every(({ unacknowledgedCount }) => unacknowledgedCount === 0));
  await leader!.kill();

  for (const chat of albumChats) sendPicture(chat, '');
  for (const chat of textChats) chat.sendMessage('b');
  await channels.cluster.startProcess('channels');
  // On a slow machine the window for further parts may close first, so each chat may have two messages.
  const waitForContent = (chat: Chat, lastCharacter: string) =>
    waitUntil(async () => {
      const messages = await getEchoSession(chat).getEventsByType('message.received');
      const contents = messages.map(({ text, attachments }) => attachments?.map(({ size }) => size).join('') ?? text);
      return contents.at(-1)?.endsWith(lastCharacter) && contents.join('');
    });
  for (const chat of textChats) expect(await waitForContent(chat, 'b')).toBe(`${'a'.repeat(4096)}b`);
  for (const chat of albumChats) expect(await waitForContent(chat, '1')).toBe('21');
  await channels.waitUntilConnected();
});

test('a dropped socket loses nothing, and messages.inbound joins a burst from one sender', async () => {
  const [slackChat, discordChat] = [slack.createChat(), discord.createChat()];
  slack.dropSockets();
  discord.dropSockets();
  slackChat.sendMessage('A');
  for (const text of ['A', 'B', 'C']) discordChat.sendMessage(text);
  for (const chat of [slackChat, discordChat]) await getEchoSession(chat).waitForEvent('delivery.completed');
  expect([slackChat.texts, discordChat.texts]).toEqual([['re: A'], ['re: A, B, C']]);
});
