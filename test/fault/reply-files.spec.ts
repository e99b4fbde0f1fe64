import { fileURLToPath } from 'node:url';
import { ChannelsCluster, FakeDiscord, FakeSlack, FakeTelegram } from '../support/platforms/index.ts';

const MIB = 1024 * 1024;
const FILE_TEXT = 'Q1; März.csv: a,b';
const module = fileURLToPath(new URL('../fixtures/file-tools.mjs', import.meta.url));
const PLATFORMS = [new FakeTelegram(), new FakeSlack({ socket: true }), new FakeDiscord()];
const route = (chat) => ({ route: { channel: 'webhook', account: undefined, chat } });

const channels = new ChannelsCluster(PLATFORMS, {
  timeScale: 0.5,
  config: { tools: { module }, limits: { attachments: { fileBytes: 11 * MIB } } },
});
beforeAll(() => channels.start());
afterAll(() => channels.stop());

async function callTool(session, call) {
  (await session.model.takeNext()).callTools(call);
  const request = await session.model.takeNext();
  request.sendReply('Here');
  return request;
}

test('a file follows its text on each platform, although /new and a kill come before its upload', async () => {
  const chats = PLATFORMS.map((platform) => platform.createChat());
  await Promise.all(
    chats.map(async (chat) => {
      const session = channels.getSession(chat);
      chat.injectedFaults.push(undefined, ...Array(3).fill('error'));
      chat.sendMessage('Report');
      await callTool(session, 'report');
      await session.waitForEvent('delivery.progressed');
      await session.ask('/new');
    }),
  );
  await channels.replicas[0]!.kill();
  await channels.cluster.startProcess('channels');
  for (const chat of chats) expect((await chat.waitForMessages(2)).slice(0, 2)).toEqual(['Here', FILE_TEXT]);
});

test('a kill during an upload loses no file, and repeats no text', async () => {
  await channels.waitUntilConnected();
  const chats = PLATFORMS.map((platform) => platform.createChat());
  for (const chat of chats) {
    chat.injectedFaults.push(undefined, 'noResponse');
    chat.sendMessage('Report');
    await callTool(channels.getSession(chat), 'report');
  }
  for (const chat of chats) await chat.waitForMessages(2);
  await channels.replicas[0]!.kill();
  await channels.cluster.startProcess('channels');

  for (const chat of chats) {
    await channels.getSession(chat).waitForEvent('delivery.completed');
    expect([chat.texts[0], new Set(chat.texts.slice(1))]).toEqual(['Here', new Set([FILE_TEXT])]);
  }
});

test("a reply's file is exported and imported with its session", async () => {
  const session = channels.getWebhookSession('export');
  const message = await session.send('Report', route('export'));
  await callTool(session, 'report');
  const [{ id }] = (await session.waitForFinalStatus(message)).reply.attachments;
  const sessionsUrl = `${channels.cluster.apis[0]!.url}/v1/sessions`;
  const body = await (await fetch(`${sessionsUrl}/${session.key}/export`)).bytes();
  await fetch(`${sessionsUrl}/copy/import`, { method: 'POST', body });
  expect(await (await fetch(`${sessionsUrl}/copy/attachments/${id}`)).text()).toBe('a,b');
});

test('a file above the limit of its platform becomes a notice', async () => {
  const chat = PLATFORMS[2]!.createChat();
  chat.sendMessage('Report');
  await callTool(channels.getSession(chat), { name: 'report', args: { size: 10 * MIB + 1 } });
  expect((await chat.waitForMessages(2))[1]).toContain('this chat takes at most 10485760');
});

test('a file above fileBytes fails its call', async () => {
  const session = channels.getWebhookSession('large');
  await session.send('Report', route('large'));
  const { results } = await callTool(session, { name: 'report', args: { size: 12 * MIB } });
  expect(results[0]).toContain('limits.attachments.fileBytes');
});

test("a task's file goes with the reply to its result, to a webhook and over HTTP", async () => {
  const session = channels.getWebhookSession('task');
  await session.send('Export', { ...route('task'), mode: 'followup' });
  (await session.model.takeNext()).callTools('export');
  session.model.setHandler((request) => request.sendReply('Here'));
  const { taskId } = await session.waitForEvent('task.ended');
  await session.waitUntilIdle();
  const { messageId } = (await session.getEvents()).find((event) => event.messageId && event.taskId === taskId);
  const { reply } = (await session.api.sendRequest('GET', `${session.path}/messages/${encodeURIComponent(messageId)}`))
    .body;
  expect(reply.attachments).toMatchObject([{ name: 'Q1; März.csv', mediaType: 'text/csv', size: 3 }]);
  const url = `${channels.cluster.apis[0]!.url}${session.path}/attachments/${reply.attachments[0].id}`;
  expect(await (await fetch(url)).text()).toBe('a,b');
  const replyCount = (await session.getEvents()).filter(({ type }) => type === 'delivery.queued').length;
  const requests = await channels.endpoint.waitForRequests(session.key, replyCount);
  expect(requests.at(-1)!.body.data).toMatchObject({ attachments: reply.attachments });
});

test("a tool's image reaches the model after the tool's message", async () => {
  const session = channels.cluster.createSession();
  channels.cluster.model.handler = (request) => session.model.addItem(request);
  await session.send('Look');
  const { results, body } = await callTool(session, 'screenshot');
  expect(results).toEqual(['The page\n[Image 1]']);
  expect(JSON.stringify(body.messages.at(-1))).toContain('AQID');
});
