import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { getSessionKeys } from '../../libs/event-store/src/keys.ts';
import { replyWithEcho, isProcessAlive, splitUserMessage, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const directory = mkdtempSync(join(tmpdir(), 'steerq-tap-'));
const command = join(directory, 'tap.mjs');
symlinkSync(fileURLToPath(new URL('../fixtures/codex-tap.mjs', import.meta.url)), command);
afterAll(() => rmSync(directory, { recursive: true }));

const longDebounce = { route: { channel: 'slow' } };
const REASONING = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed thought' };
const FINDINGS = JSON.stringify({
  findings: [],
  overall_correctness: 'patch is correct',
  overall_explanation: 'Looks fine',
  overall_confidence_score: 1,
});

const cluster = useCluster({
  apis: 1,
  workers: 1,
  config: {
    instructions: 'Be brief.',
    runtime: { kind: 'codex', command, config: { model_auto_compact_token_limit: 20_000 } },
    model: { apiKey: 'sk-very-secret' },
    tools: { approval: ['step'] },
    limits: { turns: 4 },
    messages: { queue: { debounceMs: 0, debounceMsByChannel: { slow: 600_000, windowed: 1500 } } },
  },
});

/** The `method` requests that steerq has sent to Codex and that contain the session's key. */
const getSentRequests = (session, method) =>
  readFileSync(join(directory, 'wire.jsonl'), 'utf8')
    .split('\n')
    .filter((line) => line.includes(session.key))
    .map((line) => JSON.parse(line))
    .filter((line) => line.method === method);
const waitForSteer = (session, ordinal = 1) => waitUntil(() => getSentRequests(session, 'turn/steer')[ordinal - 1]);
const killCodex = (session) => process.kill(getSentRequests(session, 'turn/start').at(-1).pid, 'SIGKILL');
const getEventTypes = async (session) => (await session.getEvents()).map(({ type }) => type);

async function replaceWorker() {
  await cluster.workers[0]!.terminate();
  await cluster.replaceExitedProcesses();
}

async function countSavedParts(session) {
  const redis = new Redis(cluster.redis.url);
  return redis.llen(getSessionKeys(session.key).thread).finally(() => redis.disconnect());
}

describe('a run', () => {
  test('gives the events and deltas of the native loop, and counts tokens', async () => {
    const session = cluster.createSession();
    const subscription = await session.followEvents();
    const first = await session.startRunAtModelCall('A', { id: 'a' });
    first.streamText('Looking');
    await waitUntil(() => subscription.deltas.length);
    first.callTools({ name: 'work', args: '{ "q": "x" }', id: 'c1' }, { name: 'read', id: 'c2' });
    const tools = [await session.tools.takeNext(), await session.tools.takeNext()];
    tools.find(({ report }) => report.name === 'work')!.returnResult('first');
    await session.waitForEvent('tool.finished');
    tools.find(({ report }) => report.name === 'read')!.returnResult('second');
    const second = await session.model.takeNext();
    second.streamText('Found');
    await waitUntil(() => subscription.deltas.length === 2);
    second.sendReply(' it');
    await waitUntil(() => subscription.events.at(-1)!.type === 'run.ended');
    subscription.close();

    expect(first.headers.authorization).toBe('Bearer sk-very-secret');
    expect(first.body.messages[0]).toEqual({ role: 'system', content: 'Be brief.' });
    expect(second.transcript).toEqual(['user: A', 'assistant: Looking, work(), read()', 'tool: first', 'tool: second']);
    expect((await getEventTypes(session)).join(' ')).toBe(
      'message.received run.started assistant.message tool.started tool.started tool.finished tool.finished ' +
        'turn.ended assistant.message message.settled turn.ended run.ended',
    );
    const messages = await session.getEventsByType('assistant.message');
    expect(messages.map(({ finishReason }) => finishReason)).toEqual(['tool-calls', 'stop']);
    const { toolCalls, usage } = await session.waitForEvent('assistant.message');
    expect(toolCalls[0]).toEqual({ id: 'c1', name: 'work', arguments: '{ "q": "x" }' });
    expect(usage).toEqual({ inputTokens: 10, outputTokens: 2 });
    expect(subscription.deltas.map(({ attempt, text }) => `${attempt}:${text}`)).toEqual([
      '1:Looking',
      '2:Found',
      '2: it',
    ]);
  });

  test('carries any text both ways', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);

    expect((await session.ask('a\u2028b\r\n👋 \ud800')).reply).toEqual({ text: 're: a\u2028b\r\n👋 \ufffd' });
  });

  test('gives an unknown tool and bad arguments an error result', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).callTools(
      'nope',
      { name: 'work', args: '' },
      { name: 'work', args: { z: 1 } },
    );
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();

    const outcomes = (await session.getEventsByType('tool.finished')).map(({ result }) => result.outcome);
    expect([outcomes, session.tools.all]).toEqual([['error', 'error', 'error'], []]);
  });

  test('tells the sender when the model ends with no text', async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) => request.completeResponse());

    expect((await session.ask('A')).notice).toEqual({ text: 'The agent finished without an answer.' });
  });

  test('does not take commentary for the reply', async () => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A', { id: 'a' });
    const content = [{ type: 'output_text', text: 'One moment.' }];
    request.streamItem({ type: 'message', role: 'assistant', phase: 'commentary', content });
    request.completeResponse({ end_turn: false });
    (await session.model.takeNext()).sendReply('Done.');

    expect((await session.waitForFinalStatus({ id: 'a' })).reply).toEqual({ text: 'One moment.\n\nDone.' });
  });

  test('discards partial text, and runs a call that preceded a stream failure once', async () => {
    const session = cluster.createSession();
    const subscription = await session.followEvents();
    const truncateAfterText = async (request, text) => {
      request.streamText(text);
      await waitUntil(() => subscription.deltas.some((delta) => delta.text === text));
      request.truncateStream();
    };
    await truncateAfterText(await session.startRunAtModelCall('A', { id: 'a' }), 'Half');
    (await session.model.takeNext()).sendReply('Whole');
    expect((await session.waitForFinalStatus({ id: 'a' })).reply).toEqual({ text: 'Whole' });
    await session.waitUntilIdle();

    const second = await session.startRunAtModelCall('B');
    second.streamCalls('work');
    await truncateAfterText(second, 'And');
    subscription.close();
    (await session.tools.takeNext()).returnResult('once');
    const third = await session.model.takeNext();
    third.sendReply('Done');

    expect(third.transcript.slice(2)).toEqual(['user: B', 'assistant: work()', 'tool: once']);
  });

  test('fails on a model error without showing the key, and the queue continues', async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) =>
      request.newTexts.includes('B') ? replyWithEcho(request) : request.sendError(401, {}, 'Bad key sk-very-secret'),
    );

    const a = await session.ask('A');

    expect([a.status, a.notice]).toEqual([
      'failed',
      { code: 'model-auth', text: expect.stringContaining('(HTTP 401)') },
    ]);
    expect((await session.ask('B')).reply).toEqual({ text: 're: B' });
    expect(JSON.stringify([await session.getEvents(), cluster.workers[0]!.output])).not.toContain('sk-very');
  });

  test('fails at its limit of turns', async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) => request.callTools('work'));
    session.tools.setHandler((tool) => tool.returnResult());

    expect((await session.ask('A')).notice).toEqual({
      text: 'The run reached its limit of 4 turns without a reply. Send /retry to continue, or ask for less at a time.',
      code: 'run-limit',
    });
    expect(session.model.all).toHaveLength(4);
  });

  test('waits for the approval of a listed tool', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).callTools('step');
    await session.waitForEvent('run.released');
    expect(session.tools.all).toEqual([]);

    await session.ask('/approve');
    (await session.tools.takeNext()).returnResult('stepped');
    const request = await session.model.takeNext();
    request.sendReply('Done');

    expect(request.transcript).toEqual(['user: A', 'assistant: step()', 'tool: stepped']);
  });
});

describe('steering', () => {
  test('four messages during a tool call go out as one turn/steer, in order, each with its sender and route', async () => {
    const session = cluster.createSession();
    const route = { channel: 'windowed' };
    const tool = await session.startRunAtToolCall('A', { route });

    for (const text of ['B', 'C', 'D', 'E'])
      await session.send(text, { id: text, route, sender: { id: `from-${text}` } });
    const { params } = await waitForSteer(session);
    expect(await session.getEventsByType('messages.steered')).toEqual([]);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([['A', 'B', 'C', 'D', 'E']]);
    expect(getSentRequests(session, 'turn/steer')).toHaveLength(1);
    expect(params.input.map(({ text }) => splitUserMessage({ role: 'user', content: text }))).toEqual(
      ['B', 'C', 'D', 'E'].map((text) => ({
        text,
        header: { sender: { id: `from-${text}` }, route: { account: session.key, ...route }, at: expect.any(String) },
      })),
    );
    expect((await session.waitForFinalStatus({ id: 'E' })).reply).toEqual({ text: 're: B, C, D, E' });
    const [last, offered] = [
      await session.waitForEvent('message.received', 5),
      await session.waitForEvent('steering.offered'),
    ];
    expect(offered.at - last.at).toBeGreaterThanOrEqual(1490);
  });

  test('continuous messages cannot delay it indefinitely', async () => {
    const session = cluster.createSession();
    await session.ask('/queue debounce:200');
    await session.startRunAtToolCall('A', longDebounce);

    await waitUntil(
      async () => (await session.send('Chatter', longDebounce)) && getSentRequests(session, 'turn/steer').length,
    );
    await session.stop();

    expect((await session.waitForEvent('steering.offered')).messageIds).toHaveLength(
      (await waitForSteer(session)).params.input.length,
    );
  });

  test('during the last model call, it gets a reply of its own from the same run', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A', { id: 'a' });
    const b = await session.send('B');
    await waitForSteer(session);

    expect([(await session.edit(b, 'X')).status, (await session.withdraw(b)).status]).toEqual([409, 409]);
    first.sendReply('To A');
    (await session.model.takeNext()).sendReply('To B');

    expect((await session.getOutcome()).runs).toEqual([['A', 'B']]);
    expect([(await session.getMessage({ id: 'a' })).reply, (await session.getMessage(b)).reply]).toEqual([
      { text: 'To A' },
      { text: 'To B' },
    ]);
  });

  test('that the turn’s end overtakes starts the next run, with no debounce', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A', longDebounce);
    await session.send('B', longDebounce);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
    expect(getSentRequests(session, 'turn/steer')).toEqual([]);
  });

  test('that races with the turn’s end reaches the model once', async () => {
    const session = cluster.createSession();
    const texts = Array.from({ length: 12 }, (_, index) => `M${index}`);
    let request = await session.startRunAtModelCall('A');
    for (const [index, text] of texts.entries()) {
      const racing = request;
      setTimeout(() => racing.sendReply('Done'), index * 2);
      await session.send(text);
      request = await session.model.takeNext();
    }
    request.sendReply('Done');

    expect(request.userTexts).toEqual(['A', ...texts]);
    expect(new Set(Object.values((await session.getOutcome()).statuses))).toEqual(new Set(['answered']));
  });

  test.each(['LOST', 'REFUSED'])('that is %s runs afterwards, once, and later steering works', async (text) => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    await session.send(text);
    await waitForSteer(session);
    first.sendReply('To A');
    const second = await session.model.takeNext();
    await session.send('C');
    await waitForSteer(session, 2);
    session.model.setHandler(replyWithEcho);
    replyWithEcho(second);

    expect((await session.getOutcome()).runs).toEqual([['A'], [text, 'C']]);
    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', text, 'C']);
  });

  test('is sent again when the server is overloaded', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    await session.send('OVERLOADED');
    await waitForSteer(session);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([['A', 'OVERLOADED']]);
    expect(getSentRequests(session, 'turn/steer')).toHaveLength(2);
  });

  test('that an interrupt drops runs afterwards, once', async () => {
    const session = cluster.createSession();
    await session.startRunAtToolCall('A');
    await session.send('B', { route: {} });
    await waitForSteer(session);
    session.model.setHandler(replyWithEcho);

    await session.send('C', { mode: 'interrupt', route: { chat: 'elsewhere' } });

    expect((await session.getOutcome()).runs).toEqual([['A'], ['C'], ['B']]);
    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', 'C', 'B']);
  });
});

describe('commands', () => {
  test('/review waits for the active run, and a message during it is answered once afterwards', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    const review = await session.send(`/review the plan of ${session.key}`);
    first.sendReply('To A');
    const reviewing = await session.model.takeNext();
    const b = await session.send('B');
    reviewing.sendReply(FINDINGS);
    const last = await session.model.takeNext();
    last.sendReply('To B');

    expect((await session.waitForFinalStatus(review)).reply).toEqual({ text: 'Looks fine' });
    expect((await session.waitForFinalStatus(b)).reply).toEqual({ text: 'To B' });
    expect(reviewing.toolNames).toEqual([]);
    expect(last.transcript).toEqual(['user: A', 'assistant: To A', 'assistant: Looks fine', 'user: B']);
    expect((await session.getOutcome()).runs).toEqual([['A'], [review.text], ['B']]);
  });

  test('/compact holds on any worker, and a message during it is answered once afterwards', async () => {
    const session = cluster.createSession();
    expect((await session.ask('/compact')).notice).toEqual({ text: 'There is nothing to compact.' });
    (await session.startRunAtModelCall('A')).sendReply('A long answer');
    const compact = await session.send('/compact');
    const compacting = await session.model.takeNext();
    await session.send('B');
    compacting.sendReply('THE GIST');
    (await session.model.takeNext()).sendReply('To B');
    await session.waitUntilIdle();

    await replaceWorker();
    const last = await session.startRunAtModelCall('C');
    last.sendReply('To C');

    const { status, notice } = await session.getMessage(compact);
    expect([status, notice]).toEqual(['handled', { text: 'Compacted the conversation.' }]);
    expect((await session.waitForEvent('usage.recorded')).usage.inputTokens).toBe(10);
    expect(last.transcript).toEqual([
      'user: A',
      expect.stringMatching(/THE GIST$/),
      'user: B',
      'assistant: To B',
      'user: C',
    ]);
    expect(getSentRequests(session, 'turn/steer')).toEqual([]);
  });

  test('/stop returns though Codex never answers an interrupt, and the next message runs', async () => {
    const session = cluster.createSession();
    const a = await session.startRunAtModelCall('UNRESPONSIVE');

    const stops = [await session.ask('/stop'), await session.ask('/stop')];
    session.model.setHandler(replyWithEcho);
    const b = await session.ask('B');

    expect([...stops, b].map(({ status }) => status)).toEqual(['handled', 'handled', 'answered']);
    a.sendReply('Too late');
    expect((await session.getEventsByType('assistant.message')).map(({ text }) => text)).toEqual(['re: B']);
  });

  test('a rewind replaces the thread, across its compaction', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    for (const text of ['A', 'B', '/compact', 'C']) await session.ask(text, { id: text });
    await session.waitUntilIdle();

    const { body } = await session.api.sendRequest('POST', `${session.path}/rewind`, { messageId: 'B', text: 'B2' });
    await session.waitForFinalStatus(body);
    await session.waitUntilIdle();
    await replaceWorker();
    await session.ask('D');

    const expected = ['user: A', 'assistant: re: A', 'user: B2', 'assistant: re: B2', 'user: D'];
    expect(session.model.all.slice(-2).map(({ transcript }) => transcript)).toEqual([expected.slice(0, 3), expected]);
  });

  test('a rewind keeps a compaction that precedes its message', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    for (const text of ['A', '/compact', 'B']) await session.ask(text, { id: text });
    await session.waitUntilIdle();
    const { transcript } = session.model.all.at(-1);

    const { body } = await session.api.sendRequest('POST', `${session.path}/rewind`, { messageId: 'B' });
    await session.waitForFinalStatus(body);

    expect(transcript).not.toContain('assistant: re: A');
    expect(session.model.all.at(-1).transcript).toEqual(transcript);
  });

  test('/new clears the thread', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    await session.ask('A');
    await session.waitUntilIdle();
    expect(await countSavedParts(session)).toBe(1);

    await session.ask('/new');
    expect(await countSavedParts(session)).toBe(0);
    await session.ask('B');

    expect(session.model.all.at(-1)!.transcript).toEqual(['user: B']);
  });
});

describe('when the model fails', () => {
  test('a delayed run continues with its tool result and its steering, each once', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).callTools('work');
    (await session.tools.takeNext()).returnResult('done');
    const request = await session.model.takeNext();
    await session.send('B');
    await waitForSteer(session);
    request.sendError(429, { 'retry-after': '4' });
    const { reason } = await session.waitForEvent('run.delayed');
    session.model.setHandler((next) => next.sendReply('Done'));

    expect([reason, (await session.getOutcome()).runs]).toEqual(['rate-limit', [['A', 'B']]]);
    expect(session.model.all.at(-1).transcript).toEqual(['user: A', 'assistant: work()', 'tool: done', 'user: B']);
    expect([session.model.all.length, session.tools.all.length]).toEqual([3, 1]);
  });

  test.each([
    ['/review', FINDINGS],
    ['/compact', 'Summary'],
  ])('%s is delayed too', async (command, reply) => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).sendReply('Done');
    await session.waitUntilIdle();
    const message = await session.send(command === '/review' ? `${command} ${session.key}` : command);
    for (let attempt = 0; attempt < 3; attempt++) (await session.model.takeNext()).sendError(503);
    await session.waitForEvent('run.delayed');
    (await session.model.takeNext()).sendReply(reply);

    expect((await session.waitForFinalStatus(message)).status).not.toBe('failed');
  });

  test('an outage opens the breaker, and the first response to a probe closes it', async () => {
    const sessions = Array.from({ length: 4 }, () => cluster.createSession());
    for (const session of sessions) session.model.setHandler((request) => request.sendError(503));
    await Promise.all(sessions.map((session) => session.send('A')));
    const isQueued = async (session) => (await session.getEventsByType('run.delayed')).some(({ queued }) => queued);
    for (const session of sessions) await waitUntil(() => isQueued(session));
    for (const { model } of sessions)
      model.setHandler((request) =>
        request.results.length > 0 ? request.sendReply('Done') : request.callTools('work'),
      );

    await waitUntil(() => cluster.workers[0]!.output.includes('circuit breaker is closed'));
    for (const session of sessions) (await session.tools.takeNext()).returnResult();
    for (const session of sessions) expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
  });

  test('an HTTP 500 for one history is a rejection', async () => {
    const session = cluster.createSession();
    cluster.model.getQueue('').setHandler((healthCheck) => healthCheck.sendReply('ready'));
    session.model.setHandler((request) => request.sendError(500));

    expect((await session.ask('A')).notice.text).toContain('fails on this conversation');
  });

  test('rejected reasoning is removed from the thread permanently', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    first.streamItem(REASONING);
    first.sendReply('re: A');
    await session.waitUntilIdle();
    session.model.setHandler((request) =>
      request.input.some(({ type }) => type === 'reasoning') ? request.sendError(400) : replyWithEcho(request),
    );
    const replies = [(await session.ask('B')).reply, (await session.ask('C')).reply];

    expect([replies, session.model.all.length]).toEqual([[{ text: 're: B' }, { text: 're: C' }], 4]);
  });

  test('a message that the model refuses is omitted from later requests', async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) => {
      if (request.transcript.includes('user: FORBIDDEN')) request.sendError(400);
      else request.sendReply('Done');
    });
    const messages = [await session.ask('FORBIDDEN'), await session.ask('B'), await session.ask('C')];

    expect(messages.map(({ status }) => status)).toEqual(['failed', 'answered', 'answered']);
    expect(session.model.all).toHaveLength(4);
  });

  test('a context overflow is compacted, and the run continues', async () => {
    const session = cluster.createSession();
    const { response } = await session.startRunAtModelCall('A');
    response.writeHead(400).end(JSON.stringify({ error: { code: 'context_length_exceeded', message: 'Too long' } }));
    (await session.model.takeNext()).sendReply('The summary');
    const request = await session.model.takeNext();
    request.sendReply('Done');

    expect(JSON.stringify(request.input)).toContain('The summary');
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
  });
});

describe('when the app-server exits', () => {
  test('the run continues in a new one, with its tool’s result and its unacknowledged steering', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    await session.send('B');
    const { pid } = await waitForSteer(session);

    killCodex(session);
    await waitUntil(() => !isProcessAlive(pid));
    session.model.setHandler(replyWithEcho);
    tool.returnResult('kept');

    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered', B: 'answered' });
    const transcript = session.model.all.at(-1)!.transcript.filter((line) => !line.startsWith('assistant: re:'));
    expect([transcript, session.tools.all.length]).toEqual([
      ['user: A', 'assistant: work()', 'tool: kept', 'user: B'],
      1,
    ]);
  });

  test('repeatedly, the run fails and the next is answered', async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) =>
      request.newTexts.includes('B') ? replyWithEcho(request) : killCodex(session),
    );

    expect((await session.ask('A')).notice).toEqual({
      text: 'This run was given up, because Codex kept crashing. Send /retry to try again.',
      code: 'crash-limit',
    });
    expect((await session.ask('B')).status).toBe('answered');
  });
});

describe('the thread', () => {
  test('continues after kill -9 with its reasoning, and the call that was running is not run again', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    first.streamItem(REASONING);
    first.callTools('work');
    (await session.tools.takeNext()).returnResult('one');
    (await session.model.takeNext()).callTools('work');
    const tool = await session.tools.takeNext();
    await session.send('B');
    const { pid } = await waitForSteer(session);

    await cluster.findWorker(tool).kill();
    await cluster.replaceExitedProcesses();
    const resumed = await session.model.takeNext();
    resumed.sendReply('Done');

    expect(resumed.transcript).toEqual([
      'user: A',
      'assistant: work()',
      'tool: one',
      'assistant: work()',
      expect.stringMatching(/^tool: The outcome of this call is unknown/),
      'user: B',
    ]);
    expect(resumed.input.find(({ type }) => type === 'reasoning').encrypted_content).toBe('sealed thought');
    expect([(await session.getOutcome()).runs, session.tools.all.length]).toEqual([[['A', 'B']], 2]);
    await waitUntil(() => !isProcessAlive(pid));
  });

  test('is brought up to date on a worker that still has it loaded, an automatic compaction included', async () => {
    const session = cluster.createSession();
    const [first] = cluster.workers;
    session.model.setHandler((request) => {
      const text = request.newTexts.at(-1)!;
      request.sendReply(text.includes('COMPACTION') ? 'THE GIST' : text === 'B' ? 'word '.repeat(30_000) : 'OK');
    });
    await session.ask('A');
    await session.waitUntilIdle();
    const second = await cluster.startProcess('worker');
    const askWhileSuspended = async (worker, text) => {
      await cluster.resetFaults();
      worker.suspendProcess();
      await session.ask(text);
      await session.waitUntilIdle();
    };

    await askWhileSuspended(first, 'B');
    await askWhileSuspended(second, 'C');
    expect(getSentRequests(session, 'turn/start').at(-1).params.threadId).toBe(
      getSentRequests(session, 'turn/start')[0].params.threadId,
    );

    await askWhileSuspended(first, 'D');
    expect(session.model.all.at(-1)!.transcript).toEqual([
      'user: A',
      'user: B',
      expect.stringMatching(/THE GIST$/),
      'user: C',
      'assistant: OK',
      'user: D',
    ]);
    await cluster.resetFaults();
    await second.terminate();
  });
});

describe('images', () => {
  const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
  const attachments = [{ mediaType: 'image/png', data: PNG }];
  const countImages = ({ input }) => JSON.stringify(input).split('"input_image"').length - 1;

  test('come from a message, a steer and a tool, and move with the thread', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A', { attachments });
    await session.send('B', { attachments });
    await waitForSteer(session);
    tool.returnResult({ type: 'image', mediaType: 'image/png', data: PNG });
    const request = await session.model.takeNext();
    request.sendReply('Three');
    await session.waitUntilIdle();
    await replaceWorker();
    const nextRequest = await session.startRunAtModelCall('C');
    nextRequest.sendReply('Done');

    expect([request, nextRequest].map(countImages)).toEqual([3, 3]);
  });

  test('are left out if the model refuses them', async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) =>
      countImages(request) ? request.sendError(400) : request.sendReply('No image'),
    );
    expect((await session.ask('A', { attachments })).reply.text).toBe('No image');
  });
});
