// What a web chat needs from the API: whole streams, history pages, rewinds and token renewal.
import { Redis } from 'ioredis';
import { Client } from '#libs/client';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const TOKEN = 'an-operator-token-for-this-test';
const KEY = 'a-web-key-for-this-test-only-0123456789';

const cluster = useCluster({
  apis: 2,
  workers: 1,
  env: { STEERQ_TOKEN: TOKEN },
  config: {
    messages: { queue: { debounceMs: 0 } },
    limits: { attachments: { sessionBytes: 6 } },
    access: { keys: { web: { secret: KEY, prefix: 'session-' } }, roles: { guest: { commands: ['stop'] } } },
  },
});

const createClient = (token = TOKEN) => new Client({ url: cluster.api.getNextUrl(), token });
const getClientSession = ({ key }, token?) => createClient(token).session(key);
const mintToken = async ({ key }, sender, fields = {}) =>
  (await createClient(KEY).mintToken({ session: key, sender, route: { account: key }, ...fields })).token;
const joinDeltas = (deltas) => deltas.map(({ text }) => text).join('');
const getTexts = ({ messages }) => messages.map(({ text }) => text);

async function createConversation(...texts) {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  for (const text of texts) await session.ask(text, { id: text });
  await session.waitUntilIdle();
  return session;
}

function followDeltas(clientSession) {
  const controller = new AbortController();
  const deltas = [];
  const done = (async () => {
    for await (const item of clientSession.follow(controller)) if (item.type === 'delta') deltas.push(item);
  })();
  return { deltas, close: () => (controller.abort(), done) };
}

describe('a stream', () => {
  test('starts with the text so far, on the replica of an earlier reader and on another', async () => {
    const session = cluster.createSession();
    const [first, second] = cluster.apis.map((api) => session.withApiClient(cluster.getApiClient(api)));
    const request = await session.startRunAtModelCall('A');
    request.streamText('One ');
    const streams = [await first.followEvents()];
    await waitUntil(() => streams[0].deltas.length === 1);
    request.streamText('two ');
    await waitUntil(() => streams[0].deltas.length === 2);

    streams.push(await first.followEvents(), await second.followEvents());
    await waitUntil(() => streams.every(({ deltas }) => deltas.length > 0));
    request.streamText('three');
    await waitUntil(() => streams.every(({ deltas }) => joinDeltas(deltas).endsWith('three')));
    request.sendReply('');

    expect(streams.map(({ deltas }) => deltas.map(({ offset, text }) => `${offset}:${text}`))).toEqual([
      ['0:One ', '4:two ', '8:three'],
      ['0:One two ', '8:three'],
      ['0:One two ', '8:three'],
    ]);
    for (const stream of streams) stream.close();
  });

  test('is whole although its replica has lost deltas', async () => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A');
    const stream = await session.followEvents();
    request.streamText('0 ');
    await waitUntil(() => stream.deltas.length);

    const redis = new Redis(cluster.redis.url);
    await redis.client('KILL', 'TYPE', 'pubsub').finally(() => redis.disconnect());
    let text = '0 ';
    await waitUntil(() => {
      const fragment = `${text.length} `;
      request.streamText(fragment);
      text += fragment;
      return stream.deltas.length > 1;
    });
    await waitUntil(() => joinDeltas(stream.deltas) === text);
    request.sendReply('');
    stream.close();

    expect(joinDeltas(stream.deltas)).toBe(text);
  });

  test('outlasts its token, with each character once', async () => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A');
    let tokenCount = 0;
    const renewToken = () => mintToken(session, { id: 'u1' }, { ttlSeconds: ++tokenCount === 1 ? 1 : 900 });
    const stream = followDeltas(getClientSession(session, renewToken));
    request.streamText('One ');
    await waitUntil(() => stream.deltas.length && tokenCount === 2);

    request.streamText('two');
    await waitUntil(() => joinDeltas(stream.deltas).endsWith('two'));
    request.sendReply('');
    await stream.close();

    expect([joinDeltas(stream.deltas), tokenCount]).toEqual(['One two', 2]);
  });
});

test('a stopped answer keeps its partial text, for readers and not for the model', async () => {
  const session = cluster.createSession();
  const request = await session.startRunAtModelCall('A');
  const stream = await session.followEvents();
  request.streamText('Half an');
  await waitUntil(() => stream.deltas.length);
  stream.close();

  await session.stop();
  const ended = await session.waitForEvent('run.ended');
  const next = await session.startRunAtToolCall('B');
  await session.stop();

  expect(ended.partialText).toBe('Half an');
  expect((await session.waitForEvent('run.ended', 2)).partialText).toBeUndefined();
  expect(JSON.stringify([next.report, session.model.all[1].body])).not.toContain('Half an');
  expect((await getClientSession(session).messages()).messages[1]).toMatchObject({ text: 'Half an', partial: true });
});

describe('history pages', () => {
  test('go back from the newest message, and keep the status and the steering of each', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    await session.edit(await session.send('B'), 'B2');
    await session.send('C');
    session.model.setHandler(replyWithEcho);
    tool.returnResult();
    const { seq: steeredSeq } = await session.waitForEvent('messages.steered');
    await session.waitUntilIdle();
    const client = getClientSession(session);

    const newest = await client.messages({ limit: 2 });
    const oldest = await client.messages({ limit: 2, before: newest.before });

    expect(oldest.messages).toMatchObject([
      { role: 'user', seq: 1, text: 'A', status: 'answered', startedSeq: expect.any(Number) },
      { role: 'user', text: 'B2', status: 'answered', edited: true, steeredSeq },
    ]);
    expect(newest.messages).toMatchObject([
      { text: 'C', steeredSeq },
      { role: 'assistant', text: 're: B2, C' },
    ]);
    expect([newest.before, oldest.before]).toEqual([newest.messages[0].seq, undefined]);
    expect(newest.seq).toBe((await session.getEvents()).length);
  });

  test('name the active run, and are empty for a new session', async () => {
    const session = cluster.createSession();
    const client = getClientSession(session);
    expect(await client.messages()).toEqual({ messages: [], seq: 0 });

    const request = await session.startRunAtModelCall('A');

    expect(await client.messages()).toMatchObject({ messages: [{ status: 'active' }], runSeq: 2 });
    replyWithEcho(request);
  });

  test('omit events in the chat view', async () => {
    const session = await createConversation('A');
    await session.ask('Paid', { kind: 'event' });
    const browser = getClientSession(session, await mintToken(session, { id: 'u1' }));

    expect(getTexts(await browser.messages())).toEqual(['A', 're: A', 're: Paid']);
    expect(getTexts(await getClientSession(session).messages())).toEqual(['A', 're: A', 'Paid', 're: Paid']);
  });
});

describe('a rewind', () => {
  async function rewindSession(session, messageId, options?, token?) {
    cluster.model.resetHistory(session.key);
    const client = getClientSession(session, token);
    return client.wait((await client.rewind(messageId, options)).id);
  }

  test('edits a message, once however often it is sent, and its result is exported and imported', async () => {
    const session = await createConversation('A', 'B', 'C');

    const message = await rewindSession(session, 'B', { id: 'new', text: 'B2' });
    const repeat = await getClientSession(session).rewind('B', { id: 'new', text: 'B2' });

    expect(message).toMatchObject({ replaces: 'B', reply: { text: 're: B2' } });
    expect(repeat).toEqual({ ...message, duplicate: true });
    await expect(getClientSession(session).rewind('B', { id: 'new', text: 'B3' })).rejects.toMatchObject({
      status: 409,
    });
    expect(session.model.all.at(-1).transcript).toEqual(['user: A', 'assistant: re: A', 'user: B2']);
    const copy = createClient().session(`copy-${session.key}`);
    await copy.import(await getClientSession(session).export());
    expect(getTexts(await copy.messages())).toEqual(['A', 're: A', 'B2', 're: B2']);
  });

  test("regenerates with the message's files, which count once", async () => {
    const session = await createConversation();
    const attachments = [{ name: 'a.txt', mediaType: 'text/plain', data: btoa('file') }];
    const original = await session.ask('A', { attachments, sender: { id: 'u1' } });

    const message = await rewindSession(session, original.id);

    expect(message).toMatchObject({ text: 'A', sender: { id: 'u1' }, attachments: original.attachments });
    expect(session.model.all[1].transcript).toEqual(session.model.all[0].transcript);
  });

  test("aborts the run's tool, and does not run it again", async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A', { id: 'A' }, 'read');
    session.model.setHandler(replyWithEcho);

    await rewindSession(session, 'A', { text: 'A2' });

    await waitUntil(() => tool.isAborted);
    expect(session.model.all.at(-1).transcript).toEqual(['user: A2']);
    expect(session.tools.all).toHaveLength(1);
  });

  test('crosses a compaction, also on a worker that has not seen the session', async () => {
    const session = await createConversation('A', 'B');
    session.model.setHandler((request) =>
      request.isSummaryRequest ? request.sendReply('Summary') : replyWithEcho(request),
    );
    await session.ask('/compact');
    await session.waitForEvent('history.compacted');
    await session.ask('C');
    await session.waitUntilIdle();
    await cluster.workers[0].kill();
    await cluster.replaceExitedProcesses();

    await rewindSession(session, 'B');

    expect(session.model.all.at(-1).transcript).toEqual(['user: A', 'assistant: re: A', 'user: B']);
  });

  test("by a browser passes another sender's message only with the right to /new", async () => {
    const session = await createConversation();
    const guest = await mintToken(session, { id: 'u1', role: 'guest' });
    const browser = getClientSession(session, guest);
    await browser.ask({ id: 'A', text: 'A' });
    await session.ask('B', { id: 'B', sender: { id: 'u2' } });
    await browser.ask({ id: 'C', text: 'C' });

    for (const id of ['A', 'B']) await expect(browser.rewind(id)).rejects.toMatchObject({ status: 403 });
    await rewindSession(session, 'C', { text: 'C2' }, guest);
    expect(getTexts(await browser.messages())).toEqual(['A', 're: A', 'B', 're: B', 'C2', 're: C2']);
    await rewindSession(session, 'A', {}, await mintToken(session, { id: 'u1' }));
    expect(getTexts(await browser.messages())).toEqual(['A', 're: A']);
  });

  test("by a key leaves a browser's message with a browser's authority, however often", async () => {
    const session = await createConversation();
    let { id } = await getClientSession(session, await mintToken(session, { id: 'u1', role: 'guest' })).ask('A');

    for (const _ of [1, 2]) ({ id } = await rewindSession(session, id, {}, KEY));

    expect((await session.getEventsByType('message.received')).map(({ caller }) => caller)).toEqual(
      Array(3).fill('browser'),
    );
  });

  test('never runs its text as a command, and names the cause of a refusal', async () => {
    const session = await createConversation('A', '/status');
    const client = getClientSession(session);

    await expect(client.rewind('none')).rejects.toMatchObject({ status: 404 });
    await expect(client.rewind('/status')).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/a command/),
    });
    expect((await rewindSession(session, 'A', { text: '/new' })).reply.text).toBe('re: /new');
    await expect(client.rewind('A')).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/earlier rewind/),
    });
  });
});
