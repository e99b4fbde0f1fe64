// Each platform's equivalent forms of a mention, a sender and a chat's id, and its limits.
import { replyWithEcho, waitUntil } from '../support/index.ts';
import {
  ANN,
  BOT,
  BOT_ROLE,
  ChannelsCluster,
  FakeDiscord,
  FakeSlack,
  FakeTelegram,
  OTHER_BOT_ROLE,
  type Chat,
} from '../support/platforms/index.ts';

const telegram = new FakeTelegram();
const telegramWebhook = new FakeTelegram({ account: 'hooked', webhook: true });
const slack = new FakeSlack();
const slackAgent = new FakeSlack({ account: 'agent', socket: true });
const discord = new FakeDiscord();
slackAgent.isAgent = true;

const createGroup = (platform: FakeTelegram | FakeSlack | FakeDiscord) => platform.createChat({ isGroup: true });
const createMigration = (platform: FakeTelegram) => ({
  platform,
  group: createGroup(platform),
  supergroup: createGroup(platform),
});
const adminGroup = createGroup(telegram);
const announced = createMigration(telegramWebhook);
const unannounced = createMigration(telegram);
const retried = createMigration(telegram);
const [PERSON, OTHER_PERSON] = ['2001', '2002'];

const channels = new ChannelsCluster([telegram, telegramWebhook, slack, slackAgent, discord], {
  replicas: 2,
  settings: {
    telegram: {
      allowFrom: [ANN, adminGroup.id, unannounced.supergroup.id, retried.supergroup.id],
      roles: { [unannounced.supergroup.id]: 'guest' },
    },
    'telegram.hooked': { allowFrom: [announced.group.id], roles: { [announced.group.id]: 'guest' } },
  },
  config: { tools: { approval: ['step'] }, access: { roles: { guest: { commands: ['status'] } } } },
});
beforeAll(() => channels.start());
afterAll(async () => {
  await channels.stop();
  if (channels.violations.length > 0) throw new Error(channels.violations.join('\n'));
});

function openEchoSession(chat: Chat, thread?: string) {
  const session = channels.getSession(chat, thread);
  session.model.setHandler(replyWithEcho);
  return session;
}

const getLastRequestText = (session: ReturnType<typeof openEchoSession>) =>
  JSON.stringify(session.model.all.at(-1)!.body.messages);

test.concurrent("Discord's managed role is a mention, and another bot's is not", async () => {
  const chat = createGroup(discord);
  openEchoSession(chat);
  chat.sendMessage(`<@&${OTHER_BOT_ROLE}> A`, { fields: { mention_roles: [OTHER_BOT_ROLE] } });
  chat.sendMessage(`<@&${BOT_ROLE}> B`, { fields: { mention_roles: [BOT_ROLE] } });
  expect(await chat.waitForMessages(1)).toEqual(['re: B']);
});

test.concurrent('an anonymous Telegram admin sends as the chat, which may not approve', async () => {
  const session = channels.getSession(adminGroup);
  const from = { id: 1087968824, is_bot: true, first_name: 'Group' };
  adminGroup.sendMessage('A', {
    mention: true,
    fields: { from, sender_chat: { id: Number(adminGroup.id), type: 'supergroup' } },
  });
  const request = await session.model.takeNext();
  expect(request.body.messages.at(-1).content).toContain(`"id":"${adminGroup.id}"`);
  request.callTools('step');
  await adminGroup.waitForMessages(1);
  expect(adminGroup.messages[0].buttons).toEqual([]);
});

describe.each([slack, slackAgent].map((platform) => [platform.name, platform] as const))('%s', (_, platform) => {
  function createMention(chat: Chat, file_id: string) {
    const elements = [
      { type: 'user', user_id: BOT.id },
      { type: 'text', text: ' read' },
      { type: 'file', file_id },
    ];
    const blocks = [{ type: 'rich_text', elements: [{ type: 'rich_text_section', elements }] }];
    const ts = platform.createMessageId();
    return {
      session: openEchoSession(chat, ts),
      mention: { type: 'app_mention', user: ANN, ts, text: `<@${BOT.id}> read`, blocks },
    };
  }

  test.concurrent.each(['app_mention', 'message'])(
    'reads the file of a mention once, with %s first',
    async (firstType) => {
      const chat = createGroup(platform);
      const file = platform.shareFile(chat, '41 crates');
      const { session, mention } = createMention(chat, file.id);
      const events = [mention, { ...mention, type: 'message', subtype: 'file_share', files: [file] }];
      for (const event of firstType === 'message' ? events.toReversed() : events) platform.postEvent(chat, event);
      await chat.waitForMessages(1);
      chat.sendMessage('B', { thread: mention.ts });
      expect(await chat.waitForMessages(2)).toEqual([expect.stringMatching(/^re: read/), 're: B']);
      expect(JSON.stringify(session.model.all[0].body.messages)).toContain('41 crates');
      expect(session.model.all).toHaveLength(2);
    },
  );

  test.concurrent("does not read another channel's file", async () => {
    const chat = createGroup(platform);
    const { session, mention } = createMention(chat, platform.shareFile(createGroup(platform), 'Salaries').id);
    platform.postEvent(chat, mention);
    expect((await chat.waitForMessages(2))[0]).toContain('a file that the bot may not open');
    expect(getLastRequestText(session)).not.toContain('Salaries');
  });

  test.concurrent('sets and clears the status of a thread', async () => {
    const chat = createGroup(platform);
    const session = channels.getSession(chat, chat.sendMessage('A', { mention: true }).id);
    const getStatusCalls = () => platform.statusCalls.filter((call) => call.includes(` ${chat.id} `));
    const request = await session.model.takeNext();
    await waitUntil(() => getStatusCalls().length === 1);
    request.sendReply('Done');
    await waitUntil(() => getStatusCalls().length === 2);
    const [method, statuses] = platform.isAgent
      ? ['agents.sessions', ['processing', 'active']]
      : ['assistant.threads', ['is working…', '']];
    expect(getStatusCalls()).toEqual(statuses.map((status) => `${method}.setStatus ${chat.id} ${status}`));
  });
});

test.concurrent('a long non-Latin answer overwrites its Slack preview', async () => {
  const chat = slack.createChat();
  chat.sendMessage('A');
  const request = await channels.getSession(chat).model.takeNext();
  request.streamText('語');
  await chat.waitForMessages(1);
  request.sendReply('語'.repeat(1999));
  await waitUntil(() => chat.texts.join('') === '語'.repeat(2000));
  expect(chat.messages).toHaveLength(2);
});

test.each([
  ['an update, with the old id configured', announced, PERSON],
  ['an error, with the new id configured', unannounced, ANN],
])('a Telegram group follows a migration in %s', async (_, migration, from) => {
  const { platform, group, supergroup } = migration;
  const session = channels.getSession(group);
  const first = group.sendMessage('A', {
    from,
    mention: true,
    fields: { chat: { id: Number(group.id), type: 'group' } },
  });
  const request = await session.model.takeNext();
  platform.migrateChat(group, supergroup, { announces: migration === announced });
  request.sendReply('First answer');
  expect(await supergroup.waitForMessages(1)).toEqual(['First answer']);
  expect(supergroup.messages[0].request.reply_parameters).toBeUndefined();

  // New processes know of the migration only from Redis.
  await Promise.all(channels.replicas.map((replica) => replica.terminate()));
  await Promise.all([1, 2].map(() => channels.cluster.startProcess('channels')));
  await channels.waitUntilConnected();
  await waitUntil(() => performance.now() > supergroup.nextWriteAt);
  session.model.setHandler(replyWithEcho);
  supergroup.sendMessage('B', { from: OTHER_PERSON, mention: true, fields: { message_id: Number(first.id) } });
  expect((await supergroup.waitForMessages(2))[1]).toBe('re: B');
  expect(supergroup.messages[1].request.reply_parameters).toMatchObject({ message_id: Number(first.id) });
  expect(getLastRequestText(session)).toContain('First answer');
  expect(session.model.all.at(-1)!.body.messages.at(-1).content).toContain('"role":"guest"');
  expect(group.messages).toEqual([]);
});

test("a retry is authorized by a migrated group's new id", async () => {
  const { platform, group, supergroup } = retried;
  const session = channels.getSession(group);
  platform.migrateChat(group, supergroup);
  supergroup.sendMessage('A', { from: PERSON, mention: true });
  session.model.setHandler((request) => request.sendError(400));
  await supergroup.waitForMessages(1);
  session.model.setHandler(replyWithEcho);
  supergroup.sendMessage('/retry', { from: PERSON });
  await waitUntil(() => supergroup.texts.some((text) => text.startsWith('re: ')));
  expect(session.model.all.at(-1)!.userTexts).toContain('A');
});
