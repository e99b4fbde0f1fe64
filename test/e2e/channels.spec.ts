// The tests run concurrently: each has its own chat, and spends most of its time waiting for the platforms' rate limits.
import { ApiClient, getBody, isProcessAlive, replyWithEcho, waitUntil, type Session } from '../support/index.ts';
import {
  ANN,
  BEN,
  BOT,
  ChannelsCluster,
  createSlackHeaders,
  FakeDiscord,
  FakeSlack,
  FakeTelegram,
  OTHER_BOT,
  UNAUTHORIZED_USER,
  type AnyFakePlatform,
  type Chat,
  type MessageOptions,
} from '../support/platforms/index.ts';

const telegram = new FakeTelegram();
const telegramWebhook = new FakeTelegram({ account: 'hooked', webhook: true });
const slack = new FakeSlack();
const slackSocket = new FakeSlack({ account: 'socket', socket: true });
const discord = new FakeDiscord();
const sharedSessionPlatforms = {
  telegram: new FakeTelegram({ account: 'team' }),
  slack: new FakeSlack({ account: 'team' }),
};
const discordWithRoles = new FakeDiscord({ account: 'strict' });
const openTelegram = new FakeTelegram({ account: 'open' });
const PLATFORMS = [telegram, slack, discord];
const TRANSPORTS = [...PLATFORMS, telegramWebhook, slackSocket];

const API_KEY = 'a-key-for-one-prefix';
const channels = new ChannelsCluster(
  [...TRANSPORTS, sharedSessionPlatforms.telegram, sharedSessionPlatforms.slack, discordWithRoles, openTelegram],
  {
    env: { STEERQ_TOKEN: 'the-operator-token' },
    giveUpAfterMs: 1,
    settings: {
      'telegram.team': { session: 'team' },
      'slack.team': { session: 'team' },
      'telegram.open': { allowFrom: ['*', BEN] },
      'discord.strict': { roles: { [BEN]: 'guest' } },
    },
    config: {
      tools: { approval: ['step'] },
      limits: { attachments: { fileBytes: 1000 } },
      access: { roles: { guest: { commands: ['status'] } }, keys: { shop: { secret: API_KEY, prefix: 'shop:' } } },
    },
  },
);
beforeAll(() => channels.start());
afterAll(async () => {
  await channels.stop();
  const leakedSecrets = TRANSPORTS.flatMap((platform) => platform.secrets).filter((secret) =>
    channels.output.includes(secret),
  );
  const violations = [...channels.violations, ...leakedSecrets];
  if (violations.length > 0) throw new Error(violations.join('\n'));
});

const createTestCases = (platforms: AnyFakePlatform[]) =>
  platforms.map((platform) => [platform.name, platform] as const);

function openChat(platform: AnyFakePlatform) {
  const chat = platform.createChat();
  return { chat, session: channels.getSession(chat) };
}

async function startRunAtToolCall(chat: Chat, session: Session, options?: MessageOptions) {
  chat.sendMessage('A', options);
  (await session.model.takeNext()).callTools('work');
  return session.tools.takeNext();
}

const getReceivedTexts = async (session: Session) =>
  (await session.getEventsByType('message.received')).map(({ text }) => text);

describe.each(createTestCases(TRANSPORTS))('%s', (_, platform) => {
  test.concurrent(
    'stores three updates during a slow tool, shows them steered, and sends their one reply once',
    async () => {
      const { chat, session } = openChat(platform);
      const tool = await startRunAtToolCall(chat, session);
      const steeringMessages = ['B', 'C & <D>', 'E'].map((text) => chat.sendMessage(text));
      await session.waitForEvent('message.received', 4);
      await waitUntil(() => steeringMessages.every(({ id }) => /👀|eyes/.test(chat.reactions[id] ?? '')));

      tool.returnResult();
      session.model.setHandler((request) => request.sendReply(`re: ${request.userTexts.length}`));
      await session.waitForEvent('delivery.completed');
      expect(chat.texts).toEqual(['re: 4']);
      expect(await getReceivedTexts(session)).toEqual(['A', 'B', 'C & <D>', 'E']);
      const { sender, route } = await session.waitForEvent('message.received');
      expect({ sender, route }).toEqual({
        sender: { id: ANN, name: `User ${ANN}` },
        route: { channel: platform.channel, account: platform.account, chat: chat.id },
      });
    },
  );

  test.concurrent('asks for an approval with buttons, which only an allowed sender can press', async () => {
    const { chat, session } = openChat(platform);
    chat.sendMessage('A');
    (await session.model.takeNext()).callTools({ name: 'step', args: { q: '<!here> @all' } });
    const { seq } = await session.waitForEvent('approval.requested');
    await chat.waitForMessages(1);
    const [approvalMessage] = chat.messages;
    expect(approvalMessage!.buttons).toEqual([`/approve ${seq}`, `/deny ${seq}`]);

    platform.pressButton(chat, approvalMessage!, `/deny ${seq}`, UNAUTHORIZED_USER);
    platform.pressButton(chat, approvalMessage!, `/approve ${seq}`, ANN);
    (await session.tools.takeNext()).returnResult();
    (await session.model.takeNext()).sendReply('Done');
    expect((await chat.waitForMessages(3)).slice(1)).toEqual([`Approved step (#${seq}).`, 'Done']);
  });
});

describe.each(createTestCases(PLATFORMS))('%s', (_, platform) => {
  test.concurrent('ingests a repeated update once', async () => {
    const { chat, session } = openChat(platform);
    platform.postMessage(chat, chat.sendMessage('A'));
    const request = await session.model.takeNext();
    chat.sendMessage('/status');
    await chat.waitForMessages(1);
    request.sendReply('Hi');
    expect(await getReceivedTexts(session)).toEqual(['A', '/status']);
  });

  test.concurrent('shows typing, streams by edits, and finishes the same message', async () => {
    const chat = platform.createChat();
    const thread = platform === slack ? '1700.000100' : undefined;
    const session = channels.getSession(chat, thread);
    chat.sendMessage('A', { thread });
    const request = await session.model.takeNext();
    await waitUntil(() => chat.typingCount);
    request.streamText('One');
    await chat.waitForMessages(1);
    request.streamText(' two');
    await waitUntil(() => chat.messages[0]!.versions.length === 2);
    request.sendReply(' three');
    await session.waitForEvent('delivery.completed');
    expect(chat.messages.map(({ versions }) => versions)).toEqual([['One …', 'One two …', 'One two three']]);
  });

  test.concurrent('splits a long reply in order, waits after a 429, retries a 502, and pings nobody', async () => {
    const { chat, session } = openChat(platform);
    const lines = Array.from({ length: 300 }, (_, index) => `const line${index} = '😀';`);
    chat.injectedFaults.push(undefined, { retryAfter: 2 }, 'error');
    chat.sendMessage('A');
    (await session.model.takeNext()).sendReply(
      `@everyone <!channel> @${BOT.name}\n\`\`\`js\n${lines.join('\n')}\n\`\`\``,
    );
    await session.waitForEvent('delivery.completed');
    expect(chat.texts.flatMap((text) => text.match(/const .*/g) ?? [])).toEqual(lines);
    expect(chat.writeCount).toBe(chat.messages.length + 2);
    expect(chat.texts.map((text) => text.split('```').length - 1)).toEqual(
      chat.texts.map(() => (platform === telegram ? 0 : 2)),
    );
  });

  test.concurrent('retries after its token was rejected', async () => {
    const { chat } = openChat(platform);
    chat.injectedFaults.push('unauthorized');
    chat.sendMessage('/status');
    expect(await chat.waitForMessages(1)).toEqual(['Idle. Nothing is waiting.']);
  });

  test.concurrent('in a group answers mentions, replies and follow-ups, and nobody else', async () => {
    const chat = platform.createChat({ isGroup: true });
    const thread = platform === slack ? '1700.000200' : undefined;
    const session = channels.getSession(chat, thread);
    const sendInThread = (text: string, options?: MessageOptions) => chat.sendMessage(text, { thread, ...options });
    sendInThread('chatter');
    const tool = await startRunAtToolCall(chat, session, { mention: true, thread });
    sendInThread('from a bot', { from: OTHER_BOT, mention: true });
    sendInThread('from a stranger', { from: UNAUTHORIZED_USER, mention: true });
    sendInThread('/stop@other_bot');
    sendInThread('/weather');
    sendInThread("Ben's aside", { from: BEN });
    sendInThread('a follow-up');
    sendInThread('a reply', { from: BEN, reply: true });
    sendInThread(`!status@${BOT.name.toUpperCase()}`, { from: BEN });

    await chat.waitForMessages(1);
    // In Slack, writing in the bot's thread is how one replies to it.
    const threadTexts = platform === slack ? ["Ben's aside"] : [];
    expect(await getReceivedTexts(session)).toEqual([
      'A',
      ...threadTexts,
      'a follow-up',
      'a reply',
      '!status@EXAMPLE_BOT',
    ]);
    expect(channels.output).toContain(`add \\"${UNAUTHORIZED_USER}\\" to channels.${platform.channel}.allowFrom`);
    await session.stop();
    await waitUntil(() => tool.isAborted);
  });

  test.concurrent('edits and withdraws a message while it waits, and shows it queued', async () => {
    const { chat, session } = openChat(platform);
    const tool = await startRunAtToolCall(chat, session);
    const [edited, deleted] = [chat.sendMessage('/queue followup B'), chat.sendMessage('/queue followup C')];
    await waitUntil(() => /🫡|⏳|hourglass/.test(chat.reactions[deleted.id] ?? ''));
    platform.editMessage(chat, { ...edited, text: 'B2' });
    // Telegram sends bots no update for a deletion.
    if ('deleteMessage' in platform) platform.deleteMessage(chat, deleted);
    await session.waitForEvent('deleteMessage' in platform ? 'message.settled' : 'message.edited');

    session.model.setHandler(replyWithEcho);
    tool.returnResult();
    await session.waitForEvent('delivery.completed', 'deleteMessage' in platform ? 2 : 3);
    expect(chat.texts).toEqual(['re:', 're: B2', ...('deleteMessage' in platform ? [] : ['re: C'])]);
  });

  test.concurrent('passes a picture to the model', async () => {
    const { chat, session } = openChat(platform);
    const data = Buffer.from([0xff, 0xd8, 0xff, 1, 2]);
    chat.sendMessage('', { file: { name: 'cat.jpg', mediaType: 'image/jpeg', data } });
    const request = await session.model.takeNext();
    expect(request.body.messages.at(-1)!.files).toEqual([
      { type: 'image_url', image_url: { url: `data:image/jpeg;base64,${data.toString('base64')}` } },
    ]);
    request.sendReply('A cat');
  });

  test.concurrent('sends a notice for unsupported media, and still ingests the caption', async () => {
    const { chat, session } = openChat(platform);
    session.model.setHandler(replyWithEcho);
    chat.sendMessage('', { file: { name: 'note.ogg', mediaType: 'audio/ogg', data: Buffer.from('la') } });
    chat.sendMessage('read', { file: { name: 'big.txt', mediaType: 'text/plain', data: Buffer.alloc(1001), size: 5 } });
    expect(await chat.waitForMessages(3)).toEqual([
      platform === telegram
        ? 'The agent cannot take a voice message.'
        : 'The agent did not get note.ogg: it takes only images, PDFs and text.',
      'The agent did not get big.txt: it is larger than the 1,000 bytes that there is room for.',
      're: (no text), read',
    ]);
    expect(session.model.all[0].body.messages.at(-2).content).toMatch(/"missingContent":\["The agent/);
  });

  test.concurrent(
    'records a permanent failure without the token, continues, and retries it from Bull Board',
    async () => {
      const { chat, session } = openChat(platform);
      session.model.setHandler(replyWithEcho);
      chat.injectedFaults.push('forbidden');
      chat.sendMessage('A');
      expect((await session.waitForEvent('delivery.failed')).reason).toMatch(/ returned.*: blocked \[secret\]$/);
      chat.sendMessage('B');
      expect(await chat.waitForMessages(1)).toEqual(['re: B']);

      const queue = `deliveries.${platform.name}`;
      const job = await waitUntil(async () => {
        type Board = { queues: { name: string; jobs: { id: string; data: { session: string } }[] }[] };
        const path = `/admin/queues/api/queues?activeQueue=${queue}&status=failed`;
        const { queues } = getBody(await session.api.sendRequest<Board>('GET', path), 200);
        return queues.find(({ name }) => name === queue)!.jobs.find(({ data }) => data.session === session.key);
      });
      await session.api.sendRequest('PUT', `/admin/queues/api/queues/${queue}/${job.id}/retry`);
      expect(await chat.waitForMessages(2)).toEqual(['re: B', 're: A']);
    },
  );
});

test.concurrent('each reply of a shared session is sent to its own thread, with the id unchanged', async () => {
  const [channel, forum] = [
    sharedSessionPlatforms.slack.createChat({ isGroup: true }),
    sharedSessionPlatforms.telegram.createChat({ isGroup: true }),
  ];
  const session = channels.getSession(channel, undefined, 'team');
  const tool = await startRunAtToolCall(channel, session, { mention: true, thread: '1712.000100' });
  channel.sendMessage('B', { mention: true, thread: '1712.000200' });
  forum.sendMessage('C', { mention: true, thread: '70' });
  await session.waitForEvent('message.received', 3);

  for (const chat of [channel, forum]) channels.getSession(chat).model.setHandler(replyWithEcho);
  tool.returnResult();
  await session.waitForEvent('delivery.completed', 3);
  expect([...channel.messages, ...forum.messages].map(({ thread, text }) => [thread, text])).toEqual([
    ['1712.000100', 're:'],
    ['1712.000200', 're: B'],
    ['70', 're: C'],
  ]);
});

test.concurrent(
  'a mention in a Slack channel arrives as two events, and is answered once in its own thread',
  async () => {
    const chat = slack.createChat({ isGroup: true });
    const { id } = chat.sendMessage('A', { mention: true });
    const session = channels.getSession(chat, id);
    session.model.setHandler(replyWithEcho);
    await session.waitForEvent('delivery.completed');
    expect(chat.messages.map(({ thread, text }) => [thread, text])).toEqual([[id, 're: A']]);
    expect(await getReceivedTexts(session)).toEqual(['A']);
  },
);

test.concurrent(
  'no text after an aborted tool: no internal note reaches the chat, and the sender is told',
  async () => {
    const { chat, session } = openChat(discord);
    await startRunAtToolCall(chat, session);
    chat.sendMessage('/queue interrupt B');
    (await session.model.takeNext()).sendReply('');
    expect(await chat.waitForMessages(2)).toEqual([
      'A newer message took over from this one.',
      'The agent finished without an answer.',
    ]);
  },
);

test.concurrent.each([
  ['command', (chat: Chat) => chat.sendMessage('/stop')],
  ['API', (_: Chat, session: Session) => session.stop()],
  ['interrupt', (chat: Chat) => chat.sendMessage('/queue interrupt B')],
])("a stop by %s ends a tool's child process", async (_, stop) => {
  const { chat, session } = openChat(discord);
  chat.sendMessage('A');
  (await session.model.takeNext()).callTools('spawn');
  const { childPid } = (await session.tools.takeNext()).report;
  await stop(chat, session);
  expect((await session.waitForEvent('tool.finished')).result.outcome).toBe('aborted');
  await waitUntil(() => !isProcessAlive(childPid!));
  await session.stop();
});

test.concurrent('a stop replaces the streamed text, and the reply to a deleted preview is a new message', async () => {
  const { chat, session } = openChat(discord);
  chat.sendMessage('A');
  (await session.model.takeNext()).streamText('Half');
  await session.waitForEvent('delivery.previewed');
  await session.stop();
  await session.waitForEvent('delivery.completed');
  expect(chat.texts).toEqual(['Stopped before it was answered.']);

  chat.sendMessage('B');
  const request = await session.model.takeNext();
  request.streamText('Who');
  await session.waitForEvent('delivery.previewed', 2);
  chat.messages.pop();
  request.sendReply('le');
  expect((await chat.waitForMessages(2))[1]).toBe('Whole');
});

test.concurrent('a long reply that progresses between errors does not fail', async () => {
  const { chat, session } = openChat(discord);
  chat.injectedFaults.push(undefined, 'error', undefined, 'error', undefined, 'error');
  chat.sendMessage('A');
  (await session.model.takeNext()).sendReply(['a', 'b', 'c', 'd'].map((letter) => letter.repeat(1900)).join('\n\n'));
  expect((await chat.waitForMessages(4)).map((text) => text[0])).toEqual(['a', 'b', 'c', 'd']);
});

test.concurrent('a file with a very long name reaches the model', async () => {
  const { chat, session } = openChat(discord);
  session.model.setHandler(replyWithEcho);
  chat.sendMessage('read', { file: { name: 'n'.repeat(300), mediaType: 'text/plain', data: Buffer.from('hello') } });
  expect(await chat.waitForMessages(1)).toEqual([expect.stringMatching(/^re: read.*n{200}….*hello$/s)]);
});

test.concurrent("a group's album is one message", async () => {
  const chat = telegram.createChat({ isGroup: true });
  const file = { name: '', mediaType: 'image/jpeg', data: Buffer.from('picture') };
  chat.sendMessage('Compare', { mention: true, file, album: '7' });
  chat.sendMessage('', { file, album: '7' });
  const request = await channels.getSession(chat).model.takeNext();
  expect([request.newTexts, request.body.messages.at(-1).files.length]).toEqual([['Compare'], 2]);
  request.sendReply('Alike');
});

test.concurrent('Telegram gets plain text when it rejects the formatting', async () => {
  const { chat, session } = openChat(telegram);
  chat.sendMessage('A');
  (await session.model.takeNext()).sendReply('[here](http://localhost/) `@ann`');
  expect(await chat.waitForMessages(1)).toEqual(['here ＠ann']);
});

test.concurrent('an update of an unknown shape blocks no other', async () => {
  const { chat } = openChat(telegram);
  telegram.pushUpdate({ message: { from: { id: Number(ANN) } } });
  chat.sendMessage('/status');
  expect(await chat.waitForMessages(1)).toEqual(['Idle. Nothing is waiting.']);
});

test.concurrent.each(createTestCases([slack, discord]))(
  '%s fetches no file from another origin',
  async (_, platform) => {
    const { chat } = openChat(platform);
    chat.sendMessage('', {
      file: { name: 'a.txt', mediaType: 'text/plain', data: Buffer.from('a'), url: `${slackSocket.url}/files/1` },
    });
    expect(await chat.waitForMessages(1)).toEqual(['The agent did not get a.txt: it could not be downloaded.']);
    expect(slackSocket.violations).toEqual([]);
    expect(channels.output).toContain(`"${platform.name}","cause":"The file is not on the platform's own servers."`);
  },
);

test.concurrent('a full queue and a role are explained in the chat', async () => {
  const { chat, session } = openChat(discordWithRoles);
  chat.sendMessage('/queue cap:1');
  await startRunAtToolCall(chat, session);
  for (const text of ['B', 'C']) chat.sendMessage(text);
  chat.sendMessage('/stop', { from: BEN });
  expect((await chat.waitForMessages(3)).slice(1)).toEqual([
    "This message was not taken. The session's queue is full: 1 waiting, and its cap is 1.",
    'You are not allowed to use /stop.',
  ]);
  await session.stop();
});

test.concurrent("an operator's reply is delivered", async () => {
  const { chat, session } = openChat(discord);
  await session.api.sendRequest('POST', `${session.path}/pause`);
  chat.sendMessage('A');
  await session.waitForEvent('message.received');
  await session.api.sendRequest('POST', `${session.path}/replies`, { text: 'A **person** here' });
  expect(await chat.waitForMessages(1)).toEqual(['A **person** here']);
});

test.concurrent('the operator can make a bot write to a chat by naming its route, and a key cannot', async () => {
  const chat = discord.createChat();
  const session = channels.getSession(chat, undefined, 'shop:1');
  const keyClient = new ApiClient(() => [session.api.getNextUrl()], { authorization: `Bearer ${API_KEY}` });
  const route = { channel: 'discord', account: undefined, chat: chat.id };
  session.model.setHandler(replyWithEcho);
  await session.withApiClient(keyClient).ask('from the key', { route });
  await session.ask('from the operator', { route });
  expect(await chat.waitForMessages(1)).toEqual(['re: from the operator']);
});

describe('posted updates', () => {
  const challenge = '{"type":"url_verification","challenge":"abc"}';
  test.concurrent.each([
    ['a signed challenge', 'slack', challenge, createSlackHeaders(challenge), 200],
    ['no signature', 'slack', challenge, {}, 401],
    ["another body's signature", 'slack', challenge, createSlackHeaders('{}'), 401],
    ['an old signature', 'slack', challenge, createSlackHeaders(challenge, Date.now() - 310_000), 401],
    ['a signed body that is not JSON', 'slack', '{', createSlackHeaders('{'), 400],
    ['a wrong secret', 'telegram/hooked', '{}', { 'x-telegram-bot-api-secret-token': 'wrong' }, 401],
    ['a bot that polls', 'telegram', '{}', { authorization: 'Bearer the-operator-token' }, 404],
  ])('%s', async (_, path, body, headers, status) => {
    const response = await fetch(`${channels.replicas[0]!.url}/channels/${path}`, { method: 'POST', body, headers });
    const actual = response.ok ? await response.text() : ((await response.json()) as { status: number }).status;
    expect([response.status, actual]).toEqual([status, status === 200 ? 'abc' : status]);
  });
});

test.concurrent("a sender whom only '*' allows gets no buttons, and one whose id is listed decides", async () => {
  const { chat, session } = openChat(openTelegram);
  chat.sendMessage('A');
  (await session.model.takeNext()).callTools({ name: 'step', args: { q: 'private' } });
  const { seq } = await session.waitForEvent('approval.requested');
  expect(await chat.waitForMessages(1)).toEqual([
    `The agent asks to use step (#${seq}). Someone else must approve it.`,
  ]);
  expect(chat.messages[0]!.buttons ?? []).toEqual([]);

  session.model.setHandler(replyWithEcho);
  chat.sendMessage('/approve all');
  chat.sendMessage('/deny', { from: BEN });

  expect(await session.waitForEvent('approval.decided')).toMatchObject({ decision: 'denied', sender: { id: BEN } });
});

describe('webhooks', () => {
  function openWebhook(chat: string, ...responses: { status: number; headers?: Record<string, string> }[]) {
    const session = channels.getWebhookSession(chat);
    channels.endpoint.injectedResponses.set(session.key, responses);
    session.model.setHandler(replyWithEcho);
    return { session, route: { channel: 'webhook', account: undefined, chat } };
  }

  test.concurrent('get an approval that says when its sender cannot decide', async () => {
    const session = channels.getWebhookSession('approval');
    const route = { channel: 'webhook', account: undefined, chat: 'approval' };
    (await session.startRunAtModelCall('A', { route, sender: { id: 'customer-1' } })).callTools('step');
    const { seq } = await session.waitForEvent('approval.requested');
    const [approval] = await channels.endpoint.waitForRequests(session.key, 1);
    await session.stop();
    expect(approval!.body).toMatchObject({ type: 'approval', data: { request: seq, cannotApprove: true } });
  });

  test.concurrent('are signed and ordered, and a retry waits for Retry-After and keeps its id', async () => {
    const { session, route } = openWebhook('slow', { status: 503, headers: { 'retry-after': '2' } });
    await session.ask('A', { id: 'a', route });
    await session.ask('/status', { route });
    const [rejected, reply, notice] = await channels.endpoint.waitForRequests(session.key, 3);
    const { seq, at } = await session.waitForEvent('delivery.queued');
    expect(reply!.body).toEqual({
      type: 'reply',
      timestamp: new Date(at).toISOString(),
      data: {
        session: session.key,
        tenant: 'default',
        seq,
        route,
        text: 're: A',
        messageIds: ['a'],
        status: 'answered',
      },
    });
    expect([rejected!.id, notice!.body.type]).toEqual([reply!.id, 'notice']);
    expect(reply!.at - rejected!.at).toBeGreaterThanOrEqual(2000);
  });

  test.concurrent.each([
    [410, 1],
    [500, 3],
    [307, 3],
  ])('status %i fails the delivery after %i attempts', async (status, attemptCount) => {
    const { session, route } = openWebhook(`dead${status}`, ...Array.from({ length: 9 }, () => ({ status })));
    await session.ask('A', { route });
    expect((await session.waitForEvent('delivery.failed')).reason).toBe(`The endpoint returned HTTP ${status}.`);
    expect(await channels.endpoint.waitForRequests(session.key, 1)).toHaveLength(attemptCount);
  });
});
