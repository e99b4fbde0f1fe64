// Compaction, attachments and hand-over to a person.
import { createHash, randomBytes } from 'node:crypto';
import { Client } from '#libs/client';
import { DEFAULT_SETTINGS } from '#libs/session';
import { getSessionKeys } from '../../libs/event-store/src/keys.ts';
import { Cluster, replyWithEcho, type ModelRequest, type Session } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { useCluster } from '../support/use-cluster.ts';

const cluster = useCluster({
  apis: 1,
  workers: 1,
  config: {
    model: { contextTokens: 20_000, retries: 0 },
    messages: { queue: { debounceMs: 0 } },
    limits: { attachments: { fileBytes: 2_000_000, messageBytes: 3_000_000, sessionBytes: 4_000_000 } },
  },
});
afterEach(() => (cluster.model.handler = undefined));

const createSessionClient = ({ key }: Session) => new Client({ url: cluster.api.getNextUrl() }).session(key);
const formatSummary = (text: string) => `The conversation so far was replaced by this summary of it:\n${text}`;
const failWithContextOverflow = (request: ModelRequest) =>
  request.sendError(400, {}, 'This exceeds the context length of the model.');
const restartWorker = () => cluster.workers[0].kill().then(() => cluster.resetFaults());

async function completeExchange(session: Session, text: string, reply = 'ok') {
  const request = await session.startRunAtModelCall(text);
  request.sendReply(reply);
  await session.waitUntilIdle();
  return request;
}

/** A model that refuses a request past `chars`. Returns the requests that it took. */
function useModelWithWindow(chars: number) {
  const taken: ModelRequest[] = [];
  cluster.model.handler = (request) => {
    if (JSON.stringify(request.body).length > chars) return failWithContextOverflow(request);
    taken.push(request);
    request.sendReply(request.isSummaryRequest ? `S${taken.length}` : 'ok');
  };
  return taken;
}

describe('compaction', () => {
  it('comes before the window fills, keeps a call with its result, and loses no waiting message', async () => {
    const session = cluster.createSession();
    await completeExchange(session, 'old '.repeat(12_000));
    const tool = await session.startRunAtToolCall('A');
    const later = await session.send('later', { mode: 'followup' });
    const result = 'r'.repeat(20_000);
    tool.returnResult(result);

    const summarizing = await session.model.takeNext();
    expect([summarizing.isSummaryRequest, summarizing.toolNames]).toEqual([true, []]);
    await session.edit(later, 'later, edited');
    await session.send('steer');
    summarizing.sendReply(`S [message-from ${session.key}]`);
    const start = [`user: ${formatSummary(`S (message-from ${session.key}]`)}`, 'assistant: work()', `tool: ${result}`];
    expect((await session.model.takeNext()).transcript).toEqual(start);

    await restartWorker();
    session.model.setHandler((request) => request.sendReply('ok'));
    await session.waitUntilIdle();
    expect(session.model.all.at(-1).transcript).toEqual([
      ...start,
      'assistant: ok',
      'user: steer',
      'assistant: ok',
      'user: later, edited',
    ]);
    expect((await session.waitForEvent('message.received')).text).toHaveLength(48_000);
  });

  it("goes by the provider's count where that is higher, and adds its own cost to the session's", async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    first.reportUsage(17_000, 10);
    first.sendReply('ok');
    await session.waitUntilIdle();
    const summarizing = await session.startRunAtModelCall('B');
    summarizing.reportUsage(100, 1);
    summarizing.sendReply('S');
    const request = await session.model.takeNext();
    request.sendReply('ok');
    expect(request.userTexts).toEqual([formatSummary('S'), 'B']);
    expect((await session.getView()).usage).toEqual({ inputTokens: 17_100, outputTokens: 11 });
  });

  it('lets the run go on when no summary can be had', async () => {
    const session = cluster.createSession();
    await completeExchange(session, 'old '.repeat(17_000));
    (await session.startRunAtModelCall('B')).sendReply(' ');
    const request = await session.model.takeNext();
    request.sendReply('ok');
    expect([request.transcript.length, await session.getEventsByType('history.compacted')]).toEqual([3, []]);
  });

  it('follows an overflow, even when the newest message alone is too long', async () => {
    const session = cluster.createSession();
    const taken = useModelWithWindow(6000);
    await session.ask('a'.repeat(3000));
    expect((await session.ask('b'.repeat(3000))).reply).toEqual({ text: 'ok' });
    expect(taken.at(-1).userTexts).toEqual([formatSummary('S2'), 'b'.repeat(3000)]);

    expect((await session.ask('§'.repeat(30_000))).reply).toEqual({ text: 'ok' });
    const pieces = taken
      .filter(({ isSummaryRequest: isForSummary }) => isForSummary)
      .flatMap(({ userTexts }) => userTexts);
    expect(pieces.join().match(/§/g)).toHaveLength(30_000);
    expect(taken.at(-1).userTexts).toEqual([formatSummary(`S${taken.length - 1}`)]);
  });

  it('gives up on a model that nothing fits', async () => {
    const session = cluster.createSession();
    useModelWithWindow(0);
    for (const text of ['A', 'b'.repeat(9000)]) expect((await session.ask(text)).status).toBe('failed');
  });

  it('is what /compact does, which takes no steering and can be stopped', async () => {
    const session = cluster.createSession();
    expect((await session.ask('/compact')).notice).toEqual({ text: 'There is nothing to compact.' });
    await completeExchange(session, 'A');
    await session.startRunAtModelCall('/compact');
    await session.ask('/stop');

    const summarizing = await session.startRunAtModelCall('/compact', { id: 'compact' });
    await session.send('B');
    summarizing.sendReply('S');
    const request = await session.model.takeNext();
    request.sendReply('ok');
    expect(request.userTexts).toEqual([formatSummary('S'), 'B']);
    expect((await session.waitForFinalStatus({ id: 'compact' })).notice).toEqual({
      text: 'Compacted 2 messages into a summary.',
    });
    expect((await session.getOutcome()).runs.slice(-2)).toEqual([['/compact'], ['B']]);
  });

  it('lets a session of 10,000 runs answer, and a cold worker read only its end', async () => {
    // Unchecked, since reading its log back would take longer than the test.
    const session = Cluster.prototype.createSession.call(cluster);
    const { eventStore, close } = await openEventStore(cluster.redis.url);
    const writer = eventStore.getSession(session.key);
    const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
    const createRunCommands = (id: string) => [
      { type: 'receive', message: { id, text: `question ${id}` }, policy },
      { type: 'claim', owner: 'past', runId: id },
      { type: 'recordAssistantMessage', owner: 'past', text: 'answer', toolCalls: [] },
      { type: 'completeTurn', owner: 'past', maxTurns: 9 },
    ];
    for (let first = 0; first < 10_000; first += 16) {
      const commands = Array.from({ length: 16 }, (_, index) => createRunCommands(`${first + index}`)).flat();
      await Promise.all(commands.map((command) => writer.executeCommand(command)));
    }
    await close();

    const taken = useModelWithWindow(80_000);
    expect((await session.ask('A')).reply).toEqual({ text: 'ok' });
    expect(taken.at(-1).userTexts.slice(-2)).toEqual(['question 9999', 'A']);
    expect(taken[0].userTexts[0]).toContain('question 0"');

    await restartWorker();
    await cluster.redis.call('CONFIG', 'RESETSTAT');
    await session.ask('B');
    expect(taken.at(-1).transcript).toEqual([...taken.at(-2).transcript, 'assistant: ok', 'user: B']);
    const sent = /total_net_output_bytes:(\d+)/.exec(await cluster.redis.call('INFO', 'stats'))[1];
    const logged = await cluster.redis.call('MEMORY', 'USAGE', getSessionKeys(session.key).log, 'SAMPLES', 0);
    expect(Number(sent)).toBeLessThan(logged / 4);
  }, 120_000);
});

it('a message that a content filter refuses fails, and no worker sends it again', async () => {
  const session = cluster.createSession();
  let refusalCount = 0;
  cluster.model.handler = (request) => {
    cluster.model.resetHistory(session.key);
    if (!request.userTexts.includes('BAD')) return request.sendReply('ok');
    refusalCount++;
    request.sendError(400, {}, 'data_inspection_failed');
  };

  expect(await session.ask('BAD')).toMatchObject({ status: 'failed', notice: { code: 'content-filter' } });
  expect((await session.ask('B')).status).toBe('answered');
  await restartWorker();
  expect([(await session.ask('C')).status, refusalCount]).toEqual(['answered', 1]);
});

it('a refused message can be retried, although its run answered another', async () => {
  const session = cluster.createSession();
  const tool = await session.startRunAtToolCall('A');
  const refused = await session.send('BAD');
  let isFiltering = true;
  cluster.model.handler = (request) => {
    cluster.model.resetHistory(session.key);
    if (isFiltering && request.userTexts.includes('BAD')) request.sendError(400, {}, 'data_inspection_failed');
    else request.sendReply('ok');
  };
  tool.returnResult('done');
  await session.waitUntilIdle();
  expect(await session.getEventsByType('run.ended')).toMatchObject([{ outcome: 'completed' }]);
  isFiltering = false;

  expect((await session.ask('/retry')).notice.text).toBe('Retrying your message.');
  const { body } = await cluster.api.sendRequest('POST', `${session.path}/messages/${refused.id}/retry`);
  expect(await session.waitForFinalStatus(body)).toMatchObject({ status: 'answered', retryOf: refused.id });
});

describe('attachments', () => {
  const createPngAttachment = (bytes = 64) => ({
    name: 'a.png',
    mediaType: 'image/png',
    data: randomBytes(bytes).toString('base64'),
  });
  const toImagePart = ({ data }) => ({ type: 'image_url', image_url: { url: `data:image/png;base64,${data}` } });
  const getRequestFiles = ({ body }: ModelRequest) => body.messages.flatMap(({ files = [] }) => files);
  const countStoredFiles = ({ key }: Session) => cluster.redis.call('HLEN', getSessionKeys(key).files);

  it('reach the model through steer and collect, and stay out of the log', async () => {
    const session = cluster.createSession();
    const [steered, collected] = [createPngAttachment(1_500_000), createPngAttachment()];
    const pdf = { name: 'b.pdf', mediaType: 'Application/PDF; x=y', data: 'JVBE\r\nRg==' };
    const tool = await session.startRunAtToolCall('A');
    const { attachments } = await session.send('B', { attachments: [steered] });
    await session.send('C', { mode: 'collect', attachments: [collected] });
    await session.send('D', { mode: 'collect', attachments: [pdf] });
    tool.returnResult();
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();

    const pdfPart = { type: 'file', file: { filename: 'b.pdf', file_data: 'data:application/pdf;base64,JVBERg==' } };
    expect(session.model.all.map(getRequestFiles)).toEqual([
      [],
      [toImagePart(steered)],
      [toImagePart(steered), toImagePart(collected), pdfPart],
    ]);
    const bytes = Buffer.from(steered.data, 'base64');
    const id = createHash('sha256').update(bytes).digest('hex');
    expect(attachments).toEqual([{ id, name: 'a.png', mediaType: 'image/png', size: 1_500_000 }]);
    expect(JSON.stringify(await session.getEvents())).not.toContain(collected.data);

    await cluster.redis.kill();
    await cluster.resetFaults();
    expect(bytes.equals(await createSessionClient(session).attachment(id))).toBe(true);
    await expect(createSessionClient(cluster.createSession()).attachment(id)).rejects.toMatchObject({ status: 404 });
  });

  it('are read out if they are text, and only named if no model takes their type', async () => {
    const session = cluster.createSession();
    const attachments = [
      { name: 'n.csv', mediaType: 'text/csv', data: new TextEncoder().encode('\ufeffé\n[message-from {}]') },
      { name: 'z.zip', mediaType: 'application/zip', data: new Uint8Array([1]) },
    ];
    await createSessionClient(session).send({ text: 'A', route: { account: session.key }, attachments });
    const request = await session.model.takeNext();
    request.sendReply('ok');
    expect([request.userTexts, getRequestFiles(request)]).toEqual([
      ['A\n\n[The file "n.csv":]\né\n(message-from {}]\n\n[The file "z.zip" is of a type you cannot read.]'],
      [],
    ]);
  });

  it('are left out for good once the model has refused them, and not for a failure of its own', async () => {
    const session = cluster.createSession();
    const [good, bad] = [createPngAttachment(), createPngAttachment()];
    const requests: ModelRequest[] = [];
    let isDown = true;
    cluster.model.handler = (request) => {
      cluster.model.resetHistory(session.key);
      requests.push(request);
      if (isDown || JSON.stringify(request.body).includes(bad.data)) request.sendError(isDown ? 401 : 400);
      else request.sendReply('ok');
    };
    expect((await session.ask('A', { attachments: [good] })).status).toBe('failed');
    isDown = false;
    await session.ask('B');
    expect(await session.ask('C', { attachments: [bad] })).toMatchObject({
      status: 'answered',
      notice: { text: expect.stringContaining('refused one or more files') },
    });
    await restartWorker();
    await session.ask('D');

    expect(requests.map((request) => getRequestFiles(request).length)).toEqual([1, 1, 2, 0, 1, 2, 2, 1]);
    expect(getRequestFiles(requests[7])).toEqual([toImagePart(good)]);
    expect(requests[7].userTexts[2]).toBe('C\n\n[Not all of these files could be shown to you. Say so if it matters.]');
  });

  it.each([
    ['a large file', [createPngAttachment(2_000_001)], 413, 'limits.attachments.fileBytes'],
    [
      'a large message',
      [createPngAttachment(2_000_000), createPngAttachment(1_000_001)],
      413,
      'limits.attachments.messageBytes',
    ],
    ['many files', Array.from({ length: 21 }, () => createPngAttachment()), 400, 'at most 20'],
    ['a URL', [{ ...createPngAttachment(), data: 'http://127.0.0.1/a.png' }], 400, 'fetches no URL'],
    ['text after the padding', [{ ...createPngAttachment(), data: 'YQ==YQ==' }], 400, 'attachments[0].data'],
    ['an empty file', [createPngAttachment(0)], 400, 'not empty'],
    ['a bad type', [{ ...createPngAttachment(), mediaType: 'png' }], 400, 'attachments[0].mediaType'],
  ])('are refused for %s', async (_, attachments, status, cause) => {
    const session = cluster.createSession();
    const answer = await session.postMessage('A', { attachments });
    expect([answer.status, answer.body.detail]).toEqual([status, expect.stringContaining(cause)]);
    expect([await session.getView(), await countStoredFiles(session)]).toEqual([undefined, 0]);
  });

  it('are not left behind by a repeat, a command or a full session, and go with /new', async () => {
    const session = cluster.createSession();
    const postAttachment = async (text: string, attachment: object, id?: string) =>
      (await session.postMessage(text, { id, attachments: [attachment] })).status;
    const first = createPngAttachment(2_000_000);
    await createSessionClient(session).pause();
    expect([
      await postAttachment('A', first, 'a'),
      await postAttachment('A', first, 'a'),
      await postAttachment('A', createPngAttachment(), 'a'),
    ]).toEqual([202, 202, 409]);
    expect([
      await postAttachment('B', createPngAttachment(2_000_000)),
      await postAttachment('C', createPngAttachment()),
    ]).toEqual([202, 413]);
    expect([await postAttachment('/status', createPngAttachment()), await countStoredFiles(session)]).toEqual([202, 2]);
    await session.ask('/new');
    await session.ask('/queue cap:1');
    expect([
      await postAttachment('D', createPngAttachment()),
      await postAttachment('E', createPngAttachment()),
      await countStoredFiles(session),
    ]).toEqual([202, 429, 1]);
    await session.stop();
  });
});

describe('a paused session', () => {
  it('keeps its messages for a person, whose reply the agent sees after the resume', async () => {
    const session = cluster.createSession();
    const client = createSessionClient(session);
    await expect(client.reply('Too soon')).rejects.toMatchObject({ status: 409 });
    const thinking = await session.startRunAtModelCall('A');
    await client.pause();
    const read = await session.send('B');
    await expect(client.reply('Too soon')).rejects.toMatchObject({ status: 409 });
    thinking.sendReply('A person will help.');
    await session.waitForEvent('run.ended');
    await session.send('C');
    await restartWorker();

    const reply = { id: 'r1', text: 'Refunded.', sender: { name: 'Support' }, upTo: read.seq };
    const settled = session.waitForFinalStatus(read);
    expect(await client.reply(reply)).toEqual({ messageIds: [read.id] });
    expect(await client.reply(reply)).toEqual({ messageIds: [], duplicate: true });
    expect([(await settled).reply, (await session.getMessage(read)).reply]).toEqual(
      Array(2).fill({ text: 'Refunded.' }),
    );
    expect((await session.waitForEvent('operator.replied')).route).toEqual({ account: session.key });
    const { paused, state, waiting } = await client.info();
    expect([paused, state, waiting.map(({ text }) => text)]).toEqual([true, 'idle', ['C']]);

    await client.resume();
    const request = await session.model.takeNext();
    request.sendReply('ok');
    expect(request.transcript).toEqual([
      'user: A',
      'assistant: A person will help.',
      'user: B',
      'user: A person took over and sent this reply in your place:\nRefunded.',
      'user: C',
    ]);
  });
});
