import { setTimeout as sleep } from 'node:timers/promises';
import { replyWithEcho, waitUntil, type ModelRequest } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const followup = { mode: 'followup' } as const;
const TURNS = 4;

describe('the model and the tools', () => {
  const cluster = useCluster({
    config: {
      model: { retries: 1, idleTimeoutMs: 1500 },
      tools: { timeoutMs: 1500 },
      limits: { turns: TURNS, toolResultChars: 1000 },
      messages: { queue: { debounceMs: 0 } },
    },
  });

  test.each([
    ['a 429', (request: ModelRequest) => request.sendError(429)],
    ['a 503', (request: ModelRequest) => request.sendError(503)],
    ['a silent stream', (request: ModelRequest) => request.streamText('Half of an ans')],
    [
      'a broken stream',
      (request: ModelRequest) => {
        request.streamText('Half of an ans');
        request.streamCalls('work');
        request.truncateStream();
      },
    ],
  ])('%s is retried, and leaves nothing in the history', async (_, injectFault) => {
    const session = cluster.createSession();

    injectFault(await session.startRunAtModelCall('A'));
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();
    await session.ask('B');

    expect(session.model.all.map(({ transcript }) => transcript)).toEqual([
      ['user: A'],
      ['user: A'],
      ['user: A', 'assistant: re: A', 'user: B'],
    ]);
    expect(session.tools.all).toEqual([]);
  });

  test('a retry waits for Retry-After', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');

    first.sendError(429, { 'retry-after': '1' });
    const second = await session.model.takeNext();
    replyWithEcho(second);

    expect(second.at - first.at).toBeGreaterThanOrEqual(1000);
  });

  test('/stop ends the wait for a retry', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).sendError(429, { 'retry-after': '60' });

    await session.stop();

    expect((await session.getOutcome()).statuses).toEqual({ A: 'cancelled' });
  });

  test.each([
    ['a final error', 1, /refused the API key/, (request: ModelRequest) => request.sendError(401)],
    ['errors that outlast the retries', 2, /unavailable/, (request: ModelRequest) => request.sendError(500)],
    ['a model that hangs', 2, /silent/, () => {}],
  ])('%s: the run fails with a notice, and the queue continues', async (_, attempts, notice, injectFault) => {
    const session = cluster.createSession();
    const a = await session.send('A');
    await session.waitForEvent('run.started');
    await session.send('B', followup);

    session.model.setHandler((request) =>
      request.userTexts.includes('B') ? request.sendReply('To B') : injectFault(request),
    );

    expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'failed', B: 'answered' } });
    expect((await session.getMessage(a)).notice!.text).toMatch(notice);
    const { outcome, reason } = await session.waitForEvent('run.ended');
    expect([outcome, reason]).toEqual(['failed', expect.stringMatching(notice)]);
    expect(session.model.all).toHaveLength(attempts + 1);
  });

  test('a tool that throws, times out, is unknown or gets bad arguments gives an error result', async () => {
    const session = cluster.createSession();
    session.tools.setHandler((tool) => tool.report.name === 'work' && tool.throwError('No such order'));

    const badCalls = [
      { name: 'work', args: { q: 7 } },
      { name: 'work', args: '{"q":' },
    ];
    (await session.startRunAtModelCall('A')).callTools('work', 'read', 'missing', ...badCalls);
    const request = await session.model.takeNext();
    request.sendReply('Sorry');

    const problems = [/No such order/, /timed out/, /no tool named "missing"/, /must be string/, /not valid JSON/];
    expect(request.results).toEqual(problems.map((problem) => expect.stringMatching(problem)));
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect(session.tools.all.map(({ report }) => report.name).toSorted()).toEqual(['read', 'work']);
    await waitUntil(() => session.tools.all.find(({ report }) => report.name === 'read')!.isAborted);
  });

  test('a result past the limit is truncated, with a note', async () => {
    const session = cluster.createSession();

    (await session.startRunAtToolCall('A')).returnResult('x'.repeat(5000));
    const request = await session.model.takeNext();
    request.sendReply('Done');

    expect(request.results).toEqual([expect.stringMatching(/^x{1000}\n.*1000 of 5000/)]);
  });

  test('a call id that the model uses again in a later turn is a new call', async () => {
    const session = cluster.createSession();
    const call = { name: 'work', id: 'call_0' };

    (await session.startRunAtToolCall('A', {}, call)).returnResult('first');
    (await session.model.takeNext()).callTools(call);
    (await session.tools.takeNext()).returnResult('second');
    const request = await session.model.takeNext();
    request.sendReply('Done');

    expect(request.results).toEqual(['second']);
  });

  test('the turn limit fails the run, and steering that the model has not seen starts the next', async () => {
    const session = cluster.createSession();
    const a = await session.send('A');

    for (let turn = 1; turn <= TURNS; turn++) {
      (await session.model.takeNext()).callTools('work');
      const tool = await session.tools.takeNext();
      if (turn === TURNS) await session.send('B');
      tool.returnResult();
    }
    session.model.setHandler(replyWithEcho);

    expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'failed', B: 'answered' } });
    expect((await session.getMessage(a)).notice!.text).toMatch(/turns/);
  });

  test('turns are counted from the last reply', async () => {
    const session = cluster.createSession();
    await session.send('M0');

    for (let turn = 1; turn <= 2 * TURNS; turn++) {
      const request = await session.model.takeNext();
      await session.send(`M${turn}`);
      replyWithEcho(request);
    }
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();

    expect((await session.getEventsByType('run.ended')).map(({ outcome }) => outcome)).toEqual(['completed']);
  });
});

describe('the run timeout', () => {
  const RUN_MS = 2000;
  const cluster = useCluster({ config: { limits: { runMs: RUN_MS } } });

  test('fails the run and aborts its tool; steering that the model has not seen starts the next', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A', { id: 'a' });

    await session.send('B');
    session.model.setHandler(replyWithEcho);

    expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'failed', B: 'answered' } });
    expect((await session.getMessage({ id: 'a' })).notice!.text).toMatch(/time|long/);
    expect(tool.isAborted).toBe(true);
  });

  test('is counted from the last reply', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    await session.send('B');

    // The model takes half of the run's time over its first reply, then hangs.
    await sleep(RUN_MS / 2);
    replyWithEcho(first);

    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered', B: 'failed' });
    const [reply, end] = [await session.waitForEvent('assistant.message'), await session.waitForEvent('run.ended')];
    expect(end.at - reply.at).toBeGreaterThan(0.9 * RUN_MS);
  });
});
