import { fileURLToPath } from 'node:url';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { ANN, ChannelsCluster, FakeTeams, FakeWhatsApp, UNAUTHORIZED_USER } from '../support/platforms/index.ts';
import type { FakeBridgedPlatform, MessageOptions, WebhookRequest } from '../support/platforms/index.ts';

const module = fileURLToPath(new URL('../fixtures/file-tools.mjs', import.meta.url));
const teams = new FakeTeams();
const whatsApp = new FakeWhatsApp();
const PLATFORMS = [['teams', teams] as const, ['whatsapp', whatsApp] as const];
const channels = new ChannelsCluster([teams, whatsApp], {
  replicas: 2,
  settings: { whatsapp: { allowFrom: Array.from({ length: 99 }, (_, index) => 15_550_000 + index) } },
  config: { tools: { module, approval: ['publish'] } },
});

beforeAll(() => channels.start());
afterAll(async () => {
  await channels.stop();
  const leakedSecrets = [...teams.secrets, ...whatsApp.secrets].filter((secret) => channels.output.includes(secret));
  const violations = [...channels.violations, ...leakedSecrets, ...(channels.output.match(/A library tried.*/) ?? [])];
  if (violations.length > 0) throw new Error(violations.join('\n'));
});

function openChat(platform: FakeBridgedPlatform, { isGroup = false } = {}) {
  const chat = platform.createChat({ isGroup });
  const createRequest = (text: string, options?: MessageOptions) =>
    platform.createRequest(chat, { id: platform.createMessageId(), from: ANN, text, ...options });
  return { chat, session: channels.getSession(chat), createRequest };
}

async function postWebhook({ name }: FakeBridgedPlatform, request: WebhookRequest, replicaIndex = 0): Promise<number> {
  const response = await fetch(`${channels.replicas[replicaIndex]!.url}/channels/${name}`, {
    method: 'POST',
    ...request,
  });
  await response.arrayBuffer();
  return response.status;
}

describe.each(PLATFORMS)('%s', (name, platform) => {
  // One of the two is not the leader, so another process posts its answer.
  test.concurrent.each([0, 1])('answers once a webhook that replica %i gets twice', async (replicaIndex) => {
    const { chat, session, createRequest } = openChat(platform);
    const request = createRequest('A');
    expect(await postWebhook(platform, request, replicaIndex)).toBe(200);
    expect(await postWebhook(platform, request, replicaIndex)).toBe(200);
    const modelRequest = await session.model.takeNext();
    await waitUntil(() => chat.typingCount > 0);
    modelRequest.sendReply('**Hi** [there](https://example.com/)');
    expect(await chat.waitForMessages(1)).toEqual([
      platform === teams ? '**Hi** [there](https://example.com/)' : '*Hi* there (https://example.com/)',
    ]);
    expect(await session.getEventsByType('message.received')).toHaveLength(1);
  });

  test.concurrent('rejects a request without credentials', async () => {
    const { session, createRequest } = openChat(platform);
    expect(await postWebhook(platform, { ...createRequest('A'), headers: {} })).toBe(401);
    expect(await session.getView()).toBeUndefined();
  });

  test.concurrent('splits a long reply, and triggers no mention', async () => {
    const { chat, session } = openChat(platform);
    chat.sendMessage('A');
    (await session.model.takeNext()).sendReply(`<at>Ann</at> ${'word '.repeat(platform === teams ? 1700 : 900)}end`);
    expect((await chat.waitForMessages(2))[1]).toMatch(/word end$/);
  });

  test.concurrent('asks for an approval with buttons', async () => {
    const { chat, session } = openChat(platform);
    chat.sendMessage('A');
    (await session.model.takeNext()).callTools({ name: 'publish', args: {} });
    await chat.waitForMessages(1);
    platform.pressButton(chat, chat.messages[0]!, chat.messages[0]!.buttons[0]!, ANN);
    expect(await session.waitForEvent('approval.decided')).toMatchObject({ decision: 'approved' });
    session.model.setHandler(replyWithEcho);
  });

  test.concurrent('gives the model a file', async () => {
    const { chat, session } = openChat(platform);
    chat.sendMessage('A', { file: { name: 'a.txt', mediaType: 'text/plain', data: Buffer.from('file content') } });
    const request = await session.model.takeNext();
    expect(JSON.stringify(request.body)).toContain('file content');
    request.sendReply('Read');
  });

  test.concurrent.each(['image/png', 'text/csv'])('sends a file of type %s, or else a notice', async (mediaType) => {
    const { chat, session } = openChat(platform);
    chat.sendMessage('A');
    (await session.model.takeNext()).callTools({ name: 'report', args: { mediaType } });
    (await session.model.takeNext()).sendReply('Hi');
    const isUnsupported = platform === teams && mediaType === 'text/csv';
    const notice = 'could not be sent. This chat takes only image/png';
    const expected = isUnsupported ? notice : 'Q1; März.csv: a,b';
    expect(await chat.waitForMessages(2)).toEqual(['Hi', expect.stringContaining(expected)]);
  });

  test.concurrent('retries a rate limit and a server error', async () => {
    const { chat, session } = openChat(platform);
    chat.injectedFaults.push({ retryAfter: 0.5 }, 'error');
    chat.sendMessage('A');
    (await session.model.takeNext()).sendReply('Hi');
    expect(await chat.waitForMessages(1)).toEqual(['Hi']);
  });

  test.concurrent("fails on a permanent error, without the adapter's message", async () => {
    const { chat, session } = openChat(platform);
    chat.injectedFaults.push('forbidden');
    chat.sendMessage('A');
    (await session.model.takeNext()).sendReply('Hi');
    const { reason } = await session.waitForEvent('delivery.failed');
    expect(reason).toMatch(/^The adapter reported PERMISSION_DENIED(, HTTP 400, code 10)?\.$/);
  });

  test.concurrent("delivers the answer to an operator's post", async () => {
    const { chat, session } = openChat(platform);
    chat.sendMessage('/status');
    await chat.waitForMessages(1);
    await session.send('A', { route: { channel: name, account: undefined, chat: chat.id } });
    (await session.model.takeNext()).sendReply('Hi');
    expect((await chat.waitForMessages(2))[1]).toBe('Hi');
  });
});

describe('Teams', () => {
  test.concurrent.each([{ aud: 'another-app' }, { exp: 1 }, { iss: 'another-issuer' }, { serviceurl: 'another-url' }])(
    'rejects a token with %j',
    async (claims) => {
      const headers = { authorization: `Bearer ${teams.createToken(claims)}` };
      expect(await postWebhook(teams, { ...openChat(teams).createRequest('A'), headers })).toBe(401);
    },
  );

  test.concurrent('ignores a sender outside allowFrom, and logs the configuration key', async () => {
    const { session, createRequest } = openChat(teams);
    expect(await postWebhook(teams, createRequest('A', { from: UNAUTHORIZED_USER }))).toBe(200);
    await waitUntil(() => channels.output.includes('to channels.adapters.teams.allowFrom'));
    expect(await session.getView()).toBeUndefined();
  });

  test.concurrent("answers only a mention in a group, with the group's earlier lines and its quote", async () => {
    const { chat, session, createRequest } = openChat(teams, { isGroup: true });
    await postWebhook(teams, createRequest('earlier line'));
    chat.sendMessage('A', { mention: true, quoted: { id: '1', from: ANN, text: 'quoted line' } });
    const request = await session.model.takeNext();
    for (const line of ['earlier line', 'quoted line']) expect(JSON.stringify(request.body)).toContain(line);
    expect(await session.getEventsByType('message.received')).toMatchObject([{ text: 'A' }]);
    request.sendReply('Hi');
    expect(await chat.waitForMessages(1)).toEqual(['Hi']);
  });
});

describe('WhatsApp', () => {
  test.concurrent('verifies its address with a GET', async () => {
    const url = `${channels.replicas[0]!.url}/channels/whatsapp?hub.mode=subscribe&hub.challenge=42&hub.verify_token=`;
    expect(await (await fetch(url + whatsApp.config.verifyToken)).text()).toBe('42');
    expect((await fetch(`${url}wrong`)).status).toBe(403);
  });

  test.concurrent('rejects a body that was changed', async () => {
    const { headers, body } = openChat(whatsApp).createRequest('A');
    expect(await postWebhook(whatsApp, { headers, body: body.replace('"A"', '"B"') })).toBe(401);
  });

  test.concurrent('treats a forwarded command as text', async () => {
    const { chat, session } = openChat(whatsApp);
    chat.sendMessage('/new', { fields: { context: { forwarded: true } } });
    const request = await session.model.takeNext();
    expect(JSON.stringify(request.body)).toContain('/new');
    request.sendReply('Hi');
  });
});

describe('while Redis is down', () => {
  test('responds with 503, and then accepts the redelivery', async () => {
    const cases = PLATFORMS.map(([, platform]) => {
      const { chat, session, createRequest } = openChat(platform);
      session.model.setHandler((request) => request.sendReply('Hi'));
      const request = createRequest('A');
      return { chat, postRequest: () => postWebhook(platform, request) };
    });
    await channels.cluster.redis.kill();
    expect(await Promise.all(cases.map(({ postRequest }) => postRequest()))).toEqual([503, 503]);
    await channels.cluster.resetFaults();
    for (const { chat, postRequest } of cases) {
      await waitUntil(async () => (await postRequest()) === 200);
      expect(await chat.waitForMessages(1)).toEqual(['Hi']);
    }
  });
});
