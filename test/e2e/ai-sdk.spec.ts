// SteerqTransport through the AI SDK's own Chat, with a browser token, against a real service.
import { isDeepStrictEqual } from 'node:util';
import { lastAssistantMessageIsCompleteWithApprovalResponses, validateUIMessages } from 'ai';
import { Chat } from '@ai-sdk/react';
import { build } from 'esbuild';
import { SteerqTransport } from '#libs/ai-sdk';
import { Client } from '#libs/client';
import { resolvePackagePath } from '#libs/common';
import { startChromium } from '../support/chromium.ts';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { createChat, describeMessages } from '../support/ui-chat.ts';
import { useCluster } from '../support/use-cluster.ts';

const OPERATOR_TOKEN = 'operator-token-0123456789abcdef0123456789';
const KEY_SECRET = 'web-secret-0123456789abcdef';
const STOPPED = '(Stopped before it was answered.)';

const cluster = useCluster({
  apis: 1,
  workers: 1,
  timeScale: 0.5,
  env: { STEERQ_TOKEN: OPERATOR_TOKEN },
  config: {
    messages: { queue: { debounceMs: 0 } },
    tools: { module: resolvePackagePath('test/fixtures/web-chat-tools.mjs'), approval: ['read', 'export'] },
    access: {
      keys: { web: { secret: KEY_SECRET, prefix: '' } },
      roles: { customer: { commands: ['approve', 'stop', 'status', 'queue', 'new'] }, guest: { commands: [] } },
    },
  },
});

const transports = [];
afterEach(() => transports.splice(0).forEach((transport) => transport.close()));

const createClient = (token) => new Client({ url: cluster.apis[0].url, token });

/** What a page does on load. */
async function openTab(session, { role = 'customer', isWatching = false, limit, tokenFields, ...options } = {}) {
  const tokens = [];
  const token = async (chatId) => {
    const request = { session: chatId, sender: { id: 'u1', role }, route: { account: chatId }, ...tokenFields };
    tokens.push((await createClient(KEY_SECRET).mintToken(request)).token);
    return tokens.at(-1);
  };
  const transport = new SteerqTransport({ url: cluster.apis[0].url, token, ...options });
  transports.push(transport);
  const { messages, before } = await transport.loadMessages(session.key, { limit });
  const chat = createChat(session.key, transport, messages);
  const setMessages = (update) => (chat.messages = update(chat.messages));
  if (isWatching) transport.watch({ id: chat.id, setMessages, resumeStream: chat.resumeStream });
  void chat.resumeStream();

  return {
    chat,
    transport,
    tokens,
    before,
    send: (text, requestOptions) => void chat.sendMessage({ text }, requestOptions),
    findPart: (state) => chat.messages.flatMap(({ parts }) => parts).find((part) => part.state === state),
    async expectPage(status, lines) {
      const getPage = () => ({ status: chat.status, lines: describeMessages(chat.messages) });
      await waitUntil(() => isDeepStrictEqual(getPage(), { status, lines }), { timeoutMs: 10_000 }).catch(() => {});
      expect(getPage()).toEqual({ status, lines });
    },
  };
}

/** A `fetch` that delays the body chunks of `contentType` that arrive while `isClosed`, until `release`. */
function createResponseGate(contentType) {
  const { promise: released, resolve: release } = Promise.withResolvers();
  const gate = {
    isClosed: false,
    delayedCount: 0,
    release,
    fetch: async (url, init) => {
      const response = await fetch(url, init);
      if (!response.headers.get('content-type').startsWith(contentType)) return response;
      const transform = async (chunk, controller) => {
        if (gate.isClosed) {
          gate.delayedCount++;
          await released;
        }
        controller.enqueue(chunk);
      };
      return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
    },
  };
  return gate;
}

async function startChat(options) {
  const session = cluster.createSession();
  const tab = await openTab(session, options);
  tab.send('A');
  return { session, tab, request: await session.model.takeNext() };
}

async function startApproval(options, calls = ['read']) {
  const { session, tab, request } = await startChat(options);
  request.callTools(...calls);
  await waitUntil(() => tab.chat.status === 'ready' && tab.findPart('approval-requested'));
  return { session, tab };
}

const respondToApproval = (tab, approved, reason) =>
  tab.chat.addToolApprovalResponse({ id: tab.findPart('approval-requested').approval.id, approved, reason });

const expectAfterReload = async (session, lines) => (await openTab(session)).expectPage('ready', lines);

describe('sending', () => {
  test('streams the answer, and produces messages that the SDK validates', async () => {
    const { session, tab, request } = await startChat();
    request.streamText('Hel');
    await tab.expectPage('streaming', ['user: A', 'agent: Hel…']);
    request.streamText('lo');
    request.callTools('work');
    const call = await session.tools.takeNext();
    await tab.expectPage('streaming', ['user: A', 'agent: Hello | tool-work input-available']);
    call.throwError('broken');
    (await session.model.takeNext()).sendReply('Sorry');

    await tab.expectPage('ready', ['user: A', 'agent: Hello | tool-work output-error | Sorry']);
    await validateUIMessages({ messages: tab.chat.messages });
  });

  test.each([
    ['chat', {}, null],
    ['full', { q: 'argument' }, 'result'],
  ])('a tool part has only what the %s view allows', async (view, input, output) => {
    const { session, tab, request } = await startChat({ tokenFields: { view } });
    request.callTools({ name: 'work', args: { q: 'argument' } });
    (await session.tools.takeNext()).returnResult('result');
    (await session.model.takeNext()).sendReply('Done');

    await tab.expectPage('ready', ['user: A', 'agent: tool-work output-available | Done']);
    expect(tab.findPart('output-available')).toEqual(expect.objectContaining({ input, output }));
  });

  test('a message sent mid-answer joins the run, and the answer continues below it', async () => {
    const { session, tab, request } = await startChat();
    const statuses = [];
    request.streamText('One');
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);
    tab.chat['~registerStatusCallback'](() => statuses.push(tab.chat.status));

    tab.send('B');
    await session.waitForEvent('message.received', 2);
    request.streamText(' two');
    await tab.expectPage('streaming', ['user: A', 'agent: One two…', 'user: B']);
    request.sendReply('.');
    const next = await session.model.takeNext();
    next.streamText('Three');
    await tab.expectPage('streaming', ['user: A', 'agent: One two.', 'user: B', 'agent+: Three…']);
    expect(statuses).not.toContain('ready');
    next.sendReply('.');

    const lines = ['user: A', 'agent: One two.', 'user: B', 'agent+: Three.'];
    await tab.expectPage('ready', lines);
    expect((await session.getOutcome()).runs).toEqual([['A', 'B']]);
    const reloaded = await openTab(session);
    await reloaded.expectPage('ready', lines);
    expect(reloaded.chat.messages.map(({ id }) => id)).toEqual(tab.chat.messages.map(({ id }) => id));
  });

  test("another sender's steering message is a steering-message part", async () => {
    const { session, tab, request } = await startChat();
    await session.send('B');
    request.sendReply('One');
    replyWithEcho(await session.model.takeNext());

    await tab.expectPage('ready', ['user: A', 'agent: One', 'agent+: steering[B] | re: B']);
  });

  test.each([
    ['followup', ['user: B', 'agent: re: B', 'user: C', 'agent: re: C']],
    ['collect', ['user: B', 'user: C', 'agent: re: B, C']],
  ])('in %s mode each answer follows its messages', async (mode, expectedLines) => {
    const { session, tab, request } = await startChat();
    request.streamText('One');
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);
    tab.send('B', { body: { mode } });
    await waitUntil(() => tab.chat.messages.length === (mode === 'followup' ? 4 : 3));
    tab.send('C', { body: { mode } });
    await session.waitForEvent('message.received', 3);
    request.sendReply('.');
    session.model.setHandler(replyWithEcho);

    await tab.expectPage('ready', ['user: A', 'agent: One.', ...expectedLines]);
    await expectAfterReload(session, ['user: A', 'agent: One.', ...expectedLines]);
  });

  test("a command's notice follows it, while the answer continues above", async () => {
    const { session, tab, request } = await startChat();
    request.streamText('One');
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);
    tab.send('/tasks');
    const commandLines = ['user: /tasks', 'agent: (You are not allowed to use /tasks.)'];
    await tab.expectPage('streaming', ['user: A', 'agent: One…', ...commandLines]);
    request.sendReply('.');

    await tab.expectPage('ready', ['user: A', 'agent: One.', ...commandLines]);
    await expectAfterReload(session, ['user: A', 'agent: One.', ...commandLines]);
  });

  test('files go in both directions, with or without text', async () => {
    const session = cluster.createSession();
    const tab = await openTab(session);
    const url = `data:text/plain;base64,${btoa('file content')}`;
    void tab.chat.sendMessage({ files: [{ type: 'file', filename: 'a.txt', mediaType: 'text/plain', url }] });
    const request = await session.model.takeNext();
    request.callTools('report');
    (await session.model.takeNext()).sendReply('Here');

    await tab.expectPage('ready', ['user: <a.txt>', 'agent: tool-report output-available | Here | <Q1; März.csv>']);
    expect(JSON.stringify(request.body)).toContain('file content');
    const getUrls = ({ chat }) => chat.messages.flatMap(({ parts }) => parts.flatMap((part) => part.url ?? []));
    expect(getUrls(tab)).toEqual([url, `data:text/csv;base64,${btoa('a,b')}`]);
    expect(getUrls(await openTab(session))).toEqual(getUrls(tab));
    const getFileUrl = ({ name }, chatId) => `/files/${chatId}/${name}`;
    expect(getUrls(await openTab(session, { getFileUrl }))[0]).toBe(`/files/${session.key}/a.txt`);

    await session.ask('/new');
    expect(describeMessages((await openTab(session)).chat.messages)[0]).toBe(
      'user: (The file "a.txt" could not be loaded.)',
    );
  });

  test('a rejected message does not disturb the answer in progress', async () => {
    const { tab, request } = await startChat();
    await tab.expectPage('submitted', ['user: A', 'agent:']);
    await tab.chat.sendMessage({ text: 'B' }, { body: { mode: 'sideways' } });
    expect(tab.chat.status).toBe('error');

    request.sendReply('One');

    await tab.expectPage('ready', ['user: A', 'agent: One', 'user: B']);
  });

  test('a rejected message sets the error, and regenerate sends it again', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    const tab = await openTab(session);
    await tab.chat.sendMessage({ text: 'A' }, { body: { mode: 'sideways' } });
    expect([tab.chat.status, tab.chat.error.message]).toEqual(['error', expect.stringContaining('mode')]);

    await tab.chat.regenerate();

    await tab.expectPage('ready', ['user: A', 'agent: re: A']);
  });
});

describe('stopping and resuming', () => {
  test('stop ends the run on the server, and the partial text stays', async () => {
    const { session, tab, request } = await startChat();
    request.streamText('Partial');
    await tab.expectPage('streaming', ['user: A', 'agent: Partial…']);

    await tab.transport.stop(session.key);

    await tab.expectPage('ready', ['user: A', `agent: Partial | ${STOPPED}`]);
    await waitUntil(() => request.isAborted);
    await expectAfterReload(session, ['user: A', `agent: Partial | ${STOPPED}`]);
  });

  test('a sender who may not stop is told so', async () => {
    const { session, tab, request } = await startChat({ role: 'guest' });
    await tab.transport.stop(session.key);
    request.sendReply('One');

    await tab.expectPage('ready', ['user: A', 'agent: One', 'agent: (You are not allowed to use /stop.)']);
  });

  test("with watch, the SDK's stop ends the run, also before the message's request has completed", async () => {
    const gate = createResponseGate('application/json');
    const session = cluster.createSession();
    const tab = await openTab(session, { isWatching: true, fetch: gate.fetch });
    gate.isClosed = true;
    tab.send('A');
    const request = await session.model.takeNext();

    const stopped = tab.chat.stop();
    gate.release();
    await stopped;

    await tab.expectPage('ready', ['user: A', `agent: ${STOPPED}`]);
    await waitUntil(() => request.isAborted);
  });

  test('a message that is sent directly after a stop is answered', async () => {
    const { session, tab } = await startChat({ isWatching: true });
    await tab.expectPage('submitted', ['user: A', 'agent:']);
    session.model.setHandler((request) => request.sendReply('Two'));

    void tab.chat.stop();
    void tab.chat.sendMessage({ parts: [{ type: 'text', text: 'B' }] });

    await tab.expectPage('ready', ['user: A', `agent: ${STOPPED}`, 'user: B', 'agent: Two']);
  });

  test('a resume that replaces another one does not end the run', async () => {
    const { session, request } = await startChat();
    request.streamText('One');
    const tab = await openTab(session, { isWatching: true });
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);

    void tab.chat.resumeStream();
    tab.send('B');
    await session.waitForEvent('message.received', 2);
    request.sendReply('.');
    session.model.setHandler(replyWithEcho);

    await tab.expectPage('ready', ['user: A', 'agent: One.', 'user: B', 'agent+: re: B']);
  });

  test('a replaced resume that completes late does not close the response of its successor', async () => {
    const gate = createResponseGate('application/octet-stream');
    const { session, tab, request } = await startChat({ fetch: gate.fetch });
    request.streamText('One');
    await tab.chat.stop();
    await session.send('B', { attachments: [{ name: 'a.txt', mediaType: 'text/plain', data: btoa('a') }] });
    gate.isClosed = true;
    const firstResume = tab.chat.resumeStream();
    await waitUntil(() => gate.delayedCount > 0);
    gate.isClosed = false;
    void tab.chat.resumeStream();
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);

    gate.release();
    await firstResume;
    request.sendReply(' two');
    session.model.setHandler((next) => next.sendReply('Three'));

    await tab.expectPage('ready', ['user: A', 'agent: One two', 'agent+: steering[<a.txt> | B] | Three']);
  });

  test('a message that is rejected during a resume leaves no response open', async () => {
    const session = cluster.createSession();
    const tab = await openTab(session);

    const resumed = tab.chat.resumeStream();
    await tab.chat.sendMessage({ text: 'A' }, { body: { mode: 'sideways' } });

    // Which of the two responses arrives last determines the status.
    await resumed;
    expect(['ready', 'error']).toContain(tab.chat.status);
  });

  test("without watch, the SDK's stop only disconnects, and resumeStream catches up", async () => {
    const { session, tab, request } = await startChat();
    request.streamText('One');
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);
    await tab.chat.stop();
    request.sendReply(' two');
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
    await tab.expectPage('ready', ['user: A', 'agent: One…']);

    await tab.chat.resumeStream();

    await tab.expectPage('ready', ['user: A', 'agent: One two']);
  });

  test('a second tab gets the tool states and the whole text, and a waiting message is answered in it', async () => {
    const { session, tab, request } = await startChat();
    request.callTools('work');
    (await session.tools.takeNext()).returnResult();
    const next = await session.model.takeNext();
    next.streamText('One');
    tab.send('B', { body: { mode: 'followup' } });
    await session.waitForEvent('message.received', 2);

    const secondTab = await openTab(session);
    await secondTab.expectPage('streaming', [
      'user: A',
      'agent: tool-work output-available | One…',
      'user: B',
      'agent:',
    ]);
    next.sendReply(' two');
    replyWithEcho(await session.model.takeNext());

    for (const eachTab of [tab, secondTab])
      await eachTab.expectPage('ready', [
        'user: A',
        'agent: tool-work output-available | One two',
        'user: B',
        'agent: re: B',
      ]);
  });

  test('resumes on a transport that has loaded no history', async () => {
    const { session, tab, request } = await startChat();
    request.streamText('One');
    const transport = new SteerqTransport({ url: cluster.apis[0].url, token: tab.tokens[0] });
    const chat = createChat(session.key, transport);

    const resumed = chat.resumeStream();
    await waitUntil(() => describeMessages(chat.messages)[0] === 'agent: One…');
    request.sendReply(' two');
    await resumed;

    expect(describeMessages(chat.messages)).toEqual(['agent: One two']);
  });

  test('a token that expires mid-answer is renewed, and no text is lost', async () => {
    const { tab, request } = await startChat({ tokenFields: { ttlSeconds: 2 } });
    request.streamText('One');
    await tab.expectPage('streaming', ['user: A', 'agent: One…']);
    const tokenCount = tab.tokens.length;
    await waitUntil(() => tab.tokens.length > tokenCount);
    request.streamText(' two');

    await tab.expectPage('streaming', ['user: A', 'agent: One two…']);
    request.sendReply('.');
    await tab.expectPage('ready', ['user: A', 'agent: One two.']);
  });

  test('a token that cannot be renewed sets the error, and the run continues', async () => {
    const session = cluster.createSession();
    const tokenRequest = { session: session.key, sender: { id: 'u1' }, route: { account: session.key }, ttlSeconds: 2 };
    const tab = await openTab(session, { token: (await createClient(KEY_SECRET).mintToken(tokenRequest)).token });
    tab.send('A');
    const request = await session.model.takeNext();

    await tab.expectPage('error', ['user: A', 'agent:']);
    expect(tab.chat.error.message).toMatch(/expired/);
    request.sendReply('One');
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
  });
});

describe('approvals', () => {
  test("an approval continues the same message, with the SDK's own condition too", async () => {
    const session = cluster.createSession();
    const { transport } = await openTab(session);
    const sendAutomaticallyWhen = lastAssistantMessageIsCompleteWithApprovalResponses;
    const chat = new Chat({ id: session.key, transport, sendAutomaticallyWhen });
    const sent = chat.sendMessage({ text: 'A' });
    (await session.model.takeNext()).callTools('read');
    await sent;

    await chat.addToolApprovalResponse({ id: chat.lastMessage.parts[0].approval.id, approved: true });
    (await session.tools.takeNext()).returnResult();
    (await session.model.takeNext()).sendReply('Done');

    await waitUntil(() => chat.status === 'ready');
    expect(describeMessages(chat.messages)).toEqual(['user: A', 'agent: tool-read output-available | Done']);
  });

  test('no decision is lost when two are made at once', async () => {
    const { session, tab } = await startApproval({}, ['read', 'read']);
    session.model.setHandler((request) => request.sendReply('Done'));

    for (const { approval } of tab.chat.lastMessage.parts)
      void tab.chat.addToolApprovalResponse({ id: approval.id, approved: false });

    await tab.expectPage('ready', ['user: A', 'agent: tool-read output-denied | tool-read output-denied | Done']);
  });

  test('an edit is not taken for a decision that has not been sent', async () => {
    const { session, tab } = await startApproval({}, ['read', 'read']);
    const chat = new Chat({ id: session.key, transport: tab.transport, messages: tab.chat.messages });
    await chat.sendMessage({ text: 'B' });
    await chat.addToolApprovalResponse({ id: tab.findPart('approval-requested').approval.id, approved: false });

    await chat.sendMessage({ text: 'C', messageId: chat.messages[2].id });

    const { waiting } = await createClient(OPERATOR_TOKEN).session(session.key).info();
    expect(waiting.map(({ text }) => text)).toEqual(['C']);
    await session.stop();
  });

  test('text is not repeated if the event stream lags behind a decision', async () => {
    const [streamGate, jsonGate] = ['text/event-stream', 'application/json'].map(createResponseGate);
    const gatedFetch = (url, init) =>
      (init.headers.accept === 'application/json' ? jsonGate : streamGate).fetch(url, init);
    const { session, tab } = await startApproval({ isWatching: true, fetch: gatedFetch });
    const operatorStream = await session.followEvents();
    streamGate.isClosed = jsonGate.isClosed = true;
    await respondToApproval(tab, false);
    const request = await session.model.takeNext();
    request.streamText('One');
    await waitUntil(() => operatorStream.deltas.length > 0);
    operatorStream.close();
    request.callTools('work');
    const call = await session.tools.takeNext();
    jsonGate.release();
    const firstParts = 'agent: tool-read output-denied | One | tool-work';
    await tab.expectPage('streaming', ['user: A', `${firstParts} input-available`]);

    streamGate.release();
    call.returnResult();

    await tab.expectPage('streaming', ['user: A', `${firstParts} output-available`]);
    await session.stop();
  });

  test('a reloaded page decides two requests one at a time, and the model gets the reason of a denial', async () => {
    const { session } = await startApproval({}, ['read', 'read']);
    const tab = await openTab(session);
    await tab.expectPage('ready', ['user: A', 'agent: tool-read approval-requested | tool-read approval-requested']);

    await respondToApproval(tab, false, 'Too much');
    await tab.expectPage('ready', ['user: A', 'agent: tool-read approval-responded | tool-read approval-requested']);
    await respondToApproval(tab, true);
    (await session.tools.takeNext()).returnResult();
    const request = await session.model.takeNext();
    request.sendReply('Done');

    await tab.expectPage('ready', ['user: A', 'agent: tool-read output-denied | tool-read output-available | Done']);
    expect(request.results[0]).toContain('Too much');
    await validateUIMessages({ messages: tab.chat.messages });
  });

  test('a message sent while a request is open waits, and joins the run after the decision', async () => {
    const { session, tab } = await startApproval();
    await tab.chat.sendMessage({ text: 'B' });
    expect(describeMessages(tab.chat.messages).at(-1)).toMatch(/^agent: \(The agent is waiting for approval of read/);

    await respondToApproval(tab, true);
    (await session.tools.takeNext()).returnResult();
    (await session.model.takeNext()).sendReply('Done');

    await tab.expectPage('ready', ['user: A', 'agent: tool-read output-available', 'user: B', 'agent+: Done']);
  });

  test('a decision is not taken for an edit when the last message is a user message', async () => {
    const { session, tab, request } = await startChat();
    await tab.expectPage('submitted', ['user: A', 'agent:']);
    tab.send('B');
    await session.waitForEvent('message.received', 2);
    request.callTools('read');
    await tab.expectPage('ready', ['user: A', 'agent: tool-read approval-requested', 'user: B']);

    await respondToApproval(tab, false);
    (await session.model.takeNext()).sendReply('Done');

    await tab.expectPage('ready', ['user: A', 'agent: tool-read output-denied', 'user: B', 'agent+: Done']);
  });

  test('a refused decision sets the error and leaves the request open', async () => {
    const { session, tab } = await startApproval({ role: 'guest' });

    await respondToApproval(tab, true);

    await tab.expectPage('error', ['user: A', 'agent: tool-read approval-requested']);
    expect(tab.chat.error.message).toContain('may not decide');
    await session.stop();
  });

  test('a request that was decided elsewhere shows that outcome', async () => {
    const { session, tab } = await startApproval();
    await session.ask('/deny');
    (await session.model.takeNext()).sendReply('Denied');
    await session.waitUntilIdle();

    await respondToApproval(tab, true);

    await tab.expectPage('ready', ['user: A', 'agent: tool-read output-denied | Denied']);
  });
});

describe('edit and regenerate', () => {
  async function startTwoExchanges() {
    const session = cluster.createSession();
    session.model.setHandler((request) => {
      cluster.model.resetHistory(session.key);
      request.sendReply(`${request.userTexts.join('+')} #${session.model.all.length}`);
    });
    const tab = await openTab(session);
    for (const text of ['A', 'B']) await tab.chat.sendMessage({ text });
    return { session, tab };
  }

  test('a message can be regenerated and edited repeatedly, and from another tab', async () => {
    const { session, tab } = await startTwoExchanges();
    await tab.chat.regenerate();
    await tab.expectPage('ready', ['user: A', 'agent: A #1', 'user: B', 'agent: A+B #3']);
    await tab.chat.sendMessage({ text: 'C', messageId: tab.chat.messages[2].id });
    await tab.expectPage('ready', ['user: A', 'agent: A #1', 'user: C', 'agent: A+C #4']);

    const secondTab = await openTab(session);
    await secondTab.chat.regenerate({ messageId: secondTab.chat.messages[1].id });
    await secondTab.expectPage('ready', ['user: A', 'agent: A #5']);

    await tab.chat.regenerate();
    expect(tab.chat.error.message).toContain('no longer in the conversation');
    await tab.chat.sendMessage({ text: 'D', messageId: tab.chat.messages[0].id });
    await tab.expectPage('ready', ['user: D', 'agent: D #6']);
    await expectAfterReload(session, ['user: D', 'agent: D #6']);
  });

  test('an edit mid-answer stops the run, and its text does not come back', async () => {
    const { session, tab, request } = await startChat();
    request.streamText('Old');
    await tab.expectPage('streaming', ['user: A', 'agent: Old…']);
    cluster.model.resetHistory(session.key);

    void tab.chat.sendMessage({ text: 'B', messageId: tab.chat.messages[0].id });
    request.streamText(' more');
    const next = await session.model.takeNext();
    replyWithEcho(next);

    await tab.expectPage('ready', ['user: B', 'agent: re: B']);
    expect(next.userTexts).toEqual(['B']);
    await expectAfterReload(session, ['user: B', 'agent: re: B']);
  });

  test.each([
    ['removed', true, []],
    ['emptied without watch', false, ['agent:']],
  ])('the earlier replies that a regenerate replaces are %s', async (_, isWatching, staleLines) => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    await (await openTab(session)).chat.sendMessage({ text: 'A' });
    await session.ask('Paid', { kind: 'event' });
    const tab = await openTab(session, { isWatching });
    await tab.expectPage('ready', ['user: A', 'agent: re: A', 'agent: re: Paid']);
    cluster.model.resetHistory(session.key);
    session.model.setHandler((request) => request.sendReply('New'));

    await tab.chat.regenerate();

    await tab.expectPage('ready', ['user: A', ...staleLines, 'agent: New']);
    await expectAfterReload(session, ['user: A', 'agent: New']);
  });

  test('older pages complete the history, and their messages can be edited', async () => {
    const { session, tab: firstTab } = await startTwoExchanges();
    for (let index = 0; index < 10; index++) await firstTab.chat.sendMessage({ text: '/status' });
    const tab = await openTab(session, { limit: 3 });

    for (let { before } = tab; before !== undefined;) {
      const page = await tab.transport.loadMessages(session.key, { before, limit: 3 });
      tab.chat.messages = [...page.messages, ...tab.chat.messages];
      before = page.before;
    }

    await tab.expectPage('ready', describeMessages(firstTab.chat.messages));
    await tab.chat.sendMessage({ text: 'C', messageId: tab.chat.messages[0].id });
    await tab.expectPage('ready', ['user: C', 'agent: C #3']);
  });
});

describe('watch', () => {
  test("shows another tab's messages, answers and edits", async () => {
    const session = cluster.createSession();
    const tabs = [await openTab(session, { isWatching: true }), await openTab(session, { isWatching: true })];
    const expectPages = (status, lines) => Promise.all(tabs.map((tab) => tab.expectPage(status, lines)));

    tabs[0].send('A');
    const request = await session.model.takeNext();
    request.streamText('One');
    await expectPages('streaming', ['user: A', 'agent: One…']);
    tabs[1].send('B');
    await session.waitForEvent('message.received', 2);
    request.sendReply('.');
    session.model.setHandler(replyWithEcho);
    await expectPages('ready', ['user: A', 'agent: One.', 'user: B', 'agent+: re: B']);

    cluster.model.resetHistory(session.key);
    await tabs[1].chat.sendMessage({ text: 'C', messageId: tabs[1].chat.messages[0].id });
    await expectPages('ready', ['user: C', 'agent: re: C']);
  });

  test('an answer precedes a message that was sent before the page saw its run start', async () => {
    const gate = createResponseGate('text/event-stream');
    gate.isClosed = true;
    const { session, tab, request } = await startChat({ isWatching: true, fetch: gate.fetch });
    tab.send('B');
    await session.waitForEvent('message.received', 2);
    gate.release();
    request.sendReply('One');
    session.model.setHandler(replyWithEcho);

    await tab.expectPage('ready', ['user: A', 'agent: One', 'user: B', 'agent+: re: B']);
  });

  test('a scheduled message appears when it is due, as in a history page', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    const earlyTab = await openTab(session, { isWatching: true });
    await session.send('Later', { id: 'later', scheduledAt: Date.now() + 3_600_000 });
    await session.send('A', { scheduledAt: Date.now() + 1500 });
    const lateTab = await openTab(session, { isWatching: true });

    const lines = ['user: A', 'agent: re: A'];
    for (const tab of [earlyTab, lateTab]) await tab.expectPage('ready', lines);
    await expectAfterReload(session, lines);
    await createClient(OPERATOR_TOKEN).session(session.key).withdraw('later');
  });

  test("an operator's reply answers a waiting message, and a further one reaches a page that watches", async () => {
    const session = cluster.createSession();
    const operator = createClient(OPERATOR_TOKEN).session(session.key);
    const tab = await openTab(session);
    await tab.chat.sendMessage({ text: '/status' });
    const lines = [...describeMessages(tab.chat.messages), 'user: A', 'operator: One'];
    const watchingTab = await openTab(session, { isWatching: true });
    await operator.pause();
    tab.send('A');
    await session.waitForEvent('message.received', 2);

    await operator.reply({ text: 'One', sender: { name: 'Support' } });
    await tab.expectPage('ready', lines);
    expect(tab.chat.lastMessage.metadata.senderName).toBe('Support');
    await operator.reply('Two');

    await watchingTab.expectPage('ready', [...lines, 'operator: Two']);
    await expectAfterReload(session, [...lines, 'operator: Two']);
  });

  test('a rejected event stream sets the error, and resumeStream opens it again', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    let isRejecting = true;
    const rejectingFetch = async (url, init) =>
      isRejecting && init.headers.accept === 'text/event-stream' ? new Response('', { status: 403 }) : fetch(url, init);
    const tab = await openTab(session, { isWatching: true, fetch: rejectingFetch });
    await tab.expectPage('error', []);
    isRejecting = false;

    await tab.chat.resumeStream();
    await session.ask('A');

    await tab.expectPage('ready', ['user: A', 'agent: re: A']);
  });

  test('a page continues after its session has been erased', async () => {
    const { session, tab, request } = await startChat({ isWatching: true });
    request.sendReply('One');
    await tab.expectPage('ready', ['user: A', 'agent: One']);
    await createClient(OPERATOR_TOKEN).session(session.key).erase();
    cluster.model.resetHistory(session.key);
    session.model.setHandler(replyWithEcho);

    tab.send('B');

    await tab.expectPage('ready', ['user: A', 'agent: One', 'user: B', 'agent: re: B']);
  });

  test("a background tool's result arrives after the answer", async () => {
    const { session, tab } = await startApproval({ isWatching: true }, ['export']);
    await respondToApproval(tab, true);
    session.model.setHandler((request) => request.sendReply('Done'));

    await waitUntil(() => describeMessages(tab.chat.messages).at(-1).endsWith('Done | <Q1; März.csv>'));
    expect(tab.chat.messages.filter(({ role }) => role === 'user')).toHaveLength(1);
  });
});

test("in React's StrictMode, the stop of useChat ends the run, and an unmount, a reload or a closed tab does not", async () => {
  const { session, tab, request } = await startChat();
  request.streamText('One');
  const entryPoints = [resolvePackagePath('test/fixtures/use-chat-page.mjs')];
  // Only React's development build mounts twice.
  const define = { 'process.env.NODE_ENV': '"development"' };
  const { outputFiles } = await build({ entryPoints, define, bundle: true, write: false });
  await using browser = await startChromium();
  let page;
  const expectPage = async (status, line) => {
    const readPage = async () => {
      const chat = await page.evaluate('globalThis.chat && { status: chat.status, messages: chat.messages }');
      return [chat?.status, ...describeMessages(chat?.messages ?? [])];
    };
    const expected = [status, 'user: A', line];
    await waitUntil(async () => isDeepStrictEqual(await readPage(), expected)).catch(() => {});
    expect(await readPage()).toEqual(expected);
  };
  let text = 'One';
  const mountChat = async () => {
    await page.evaluate((options) => globalThis.mountChat(options), { id: session.key, token: tab.tokens[0] });
    request.streamText('+');
    await expectPage('streaming', `agent: ${(text += '+')}…`);
  };
  const loadPage = async () => {
    await page.goto(`${cluster.apis[0].url}/healthz`);
    await page.evaluate(outputFiles[0].text);
    await mountChat();
  };

  page = await browser.newPage();
  await loadPage();
  await page.getByText('Close').click();
  await page.getByText('Close').waitFor({ state: 'detached' });
  await mountChat();
  await loadPage();
  await page.close();
  page = await browser.newPage();
  await loadPage();
  expect(await session.getEventsByType('session.stopped')).toEqual([]);

  await page.getByText('Stop').click();

  await expectPage('ready', `agent: ${text} | ${STOPPED}`);
  await waitUntil(() => request.isAborted);
});

describe('failures', () => {
  test('a failed run sets the error and shows its notice once, and regenerate tries again', async () => {
    const { session, tab, request } = await startChat();
    await tab.expectPage('submitted', ['user: A', 'agent:']);
    tab.send('B');
    await session.waitForEvent('message.received', 2);
    request.callTools('publish');
    (await session.model.takeNext()).sendError(401);

    await waitUntil(() => tab.chat.status === 'error');
    const notice = { text: tab.chat.error.message, code: 'model-auth' };
    expect(tab.chat.lastMessage.parts).toEqual([{ type: 'data-notice', data: notice }]);
    await expectAfterReload(session, ['user: A', 'user: B', `agent+: (${notice.text})`]);

    cluster.model.resetHistory(session.key);
    session.model.setHandler((next) => next.sendReply('Done'));
    await tab.chat.regenerate();
    await tab.expectPage('ready', ['user: A', 'agent: tool-publish output-available', 'user: B', 'agent: Done']);
  });

  test("a delay has a notice until the model answers, and a failed attempt's text is replaced", async () => {
    const { session, tab, request } = await startChat();
    request.streamText('Broken');
    await tab.expectPage('streaming', ['user: A', 'agent: Broken…']);
    request.truncateStream();
    let isAvailable = false;
    session.model.setHandler((next) => (isAvailable ? next.sendReply('Whole') : next.sendError(503)));

    await tab.expectPage('streaming', ['user: A', 'agent: (The answer is delayed, because the model is unavailable.)']);
    isAvailable = true;

    await tab.expectPage('ready', ['user: A', 'agent: Whole']);
  });

  test("a killed worker's text is replaced by its successor's", async () => {
    const { session, tab, request } = await startChat();
    request.streamText('Lost');
    await tab.expectPage('streaming', ['user: A', 'agent: Lost…']);

    await cluster.workers[0].kill();
    await cluster.replaceExitedProcesses();
    const next = await session.model.takeNext();
    next.streamText('Whole text');

    await tab.expectPage('streaming', ['user: A', 'agent: Whole text…']);
    next.sendReply('.');
    await tab.expectPage('ready', ['user: A', 'agent: Whole text.']);
  });
});
