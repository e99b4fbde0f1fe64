import { fileURLToPath } from 'node:url';
import { getBody, replyWithEcho, RequestQueueServer, PendingRequest, waitUntil } from '../support/index.ts';
import { AimockServer } from '../support/aimock-server.ts';
import { useCluster } from '../support/use-cluster.ts';

/** The examples' shop. A test looks up the order that is named after its session. */
class FakeShop extends RequestQueueServer<{ order: string }, PendingRequest> {
  protected readonly itemName = 'order lookup';

  protected handleRequest({ order }, _, response) {
    this.enqueueItem(
      order,
      Object.assign(new PendingRequest(response), { returnResult: () => response.end('"shipped"') }),
    );
  }
}

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const createAgentConfig = (name, path, overrides?) => ({
  channels: [name],
  instructions: 'Be brief.',
  runtime: { kind: 'module', module: resolvePath(path) },
  ...overrides,
});

const [mock, shop] = [new AimockServer(), new FakeShop()];
beforeAll(() => shop.start());
afterAll(() => shop.stop());
const cluster = useCluster({
  modelServer: mock,
  env: {
    OPENAI_API_KEY: 'sk-example',
    LANGSMITH_TRACING: 'false',
    NODE_OPTIONS: `--import=${new URL('../fixtures/loopback-fetch.mjs', import.meta.url).href}`,
    get OPENAI_BASE_URL() {
      return mock.baseUrl;
    },
    get SHOP_URL() {
      return shop.url;
    },
  },
  config: {
    messages: { queue: { debounceMs: 0 } },
    limits: { turns: 3 },
    access: { roles: { guest: { tools: ['read'] } } },
    agents: {
      'ai-sdk': createAgentConfig('ai-sdk', '../../examples/own-loop/ai-sdk.mjs'),
      langgraph: createAgentConfig('langgraph', '../../examples/own-loop/langgraph.mjs'),
      limited: createAgentConfig('limited', '../../examples/own-loop/ai-sdk.mjs', {
        model: { name: 'unused', baseUrl: 'http://127.0.0.1:9/v1', limits: { concurrency: 1 } },
      }),
      scripted: createAgentConfig('scripted', '../fixtures/scripted-loop.mjs', {
        tools: { module: resolvePath('../fixtures/gated-tools.mjs'), approval: ['step'] },
      }),
    },
  },
});

const onChannel = (channel, fields?) => ({ route: { channel }, ...fields });

/** Starts a run and holds it in the example's tool. */
async function startRunAtLookup(session, example) {
  (await session.startRunAtModelCall('A', onChannel(example))).callTools({
    name: 'find_order',
    args: { order: session.key },
  });
  return shop.getQueue(session.key).takeNext();
}

const EXAMPLES = ['ai-sdk', 'langgraph'];

describe.each(EXAMPLES)('the %s example', (example) => {
  test('takes steering after its tools and after a reply, and keeps followups waiting', async () => {
    const session = cluster.createSession();
    const lookup = await startRunAtLookup(session, example);
    await session.send('Later', onChannel(example, { mode: 'followup' }));
    await session.send('B', onChannel(example));
    lookup.returnResult();
    const second = await session.model.takeNext();
    await session.send('C', onChannel(example));
    session.model.setHandler(replyWithEcho);
    await second.respondWithFixture({ content: 'It has shipped', usage: { prompt_tokens: 40, completion_tokens: 4 } });

    expect((await session.getOutcome()).runs).toEqual([['A', 'B', 'C'], ['Later']]);
    expect(session.model.all.at(-1).transcript).toEqual([
      'user: A',
      'assistant: find_order()',
      'tool: shipped',
      'user: B',
      'assistant: It has shipped',
      'user: C',
      'assistant: re: C',
      'user: Later',
    ]);
    expect((await session.waitForEvent('assistant.message', 2)).usage).toEqual({ inputTokens: 40, outputTokens: 4 });
  });

  test('streams its text', async () => {
    const session = cluster.createSession();
    const subscription = await session.followEvents();
    const request = await session.startRunAtModelCall('A', onChannel(example));
    request.streamText('Half');

    await waitUntil(() => subscription.deltas.length);
    subscription.close();
    await session.stop();
    expect(subscription.deltas.map(({ text }) => text)).toEqual(['Half']);
  });

  test("an interrupt closes its model's stream, and a stop its tool", async () => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A', onChannel(example));
    request.streamText('Half');
    await session.send('B', onChannel(example, { mode: 'interrupt' }));
    (await session.model.takeNext()).callTools({ name: 'find_order', args: { order: session.key } });
    const lookup = await shop.getQueue(session.key).takeNext();
    await session.stop();

    await waitUntil(() => request.isAborted && lookup.isAborted);
    expect((await session.getOutcome()).statuses).toEqual({ A: 'superseded', B: 'cancelled' });
  });

  test.each([
    ["that the sender's role does not allow", { role: 'guest' }, (order: string) => ({ order })],
    ['with invalid arguments', undefined, (order: string) => ({ order: [order] })],
  ])('gives an error for a call %s', async (_, sender, createArgs) => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A', onChannel(example, { sender }));
    session.model.setHandler((next) => next.sendReply('Done'));
    request.callTools({ name: 'find_order', args: createArgs(session.key) });

    const { result } = await session.waitForEvent('tool.finished');
    expect(result).toEqual({
      outcome: 'error',
      text: expect.stringMatching(sender ? /unavailable tool|not found/ : /expected string/),
    });
  });

  test('waits for a rate limit in a later turn, with no retry by its SDK and no repeated tool call', async () => {
    const session = cluster.createSession();
    (await startRunAtLookup(session, example)).returnResult();
    (await session.model.takeNext()).response.destroy();
    (await session.model.takeNext()).response.writeHead(429, { 'retry-after': '3' }).end('{}');
    const { reason, until, at } = await session.waitForEvent('run.delayed');
    session.model.setHandler((request) => request.sendReply('Done'));

    expect([reason, until - at]).toEqual(['rate-limit', 3000]);
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect([session.model.all.length, shop.getQueue(session.key).all.length]).toEqual([4, 1]);
  });

  test("its model's refusal fails the run", async () => {
    const session = cluster.createSession();
    await (
      await session.startRunAtModelCall('A', onChannel(example))
    ).respondWithFixture({ status: 400, error: { message: 'No' } });

    expect((await session.getOutcome()).statuses).toEqual({ A: 'failed' });
  });
});

test("model.limits counts a loop's model calls and not its tools, and delays it between turns", async () => {
  const [first, second] = [cluster.createSession(), cluster.createSession()];
  const lookup = await startRunAtLookup(first, 'limited');
  const request = await second.startRunAtModelCall('A', onChannel('limited'));
  lookup.returnResult();
  await first.waitForEvent('run.delayed');
  expect(first.model.all).toHaveLength(1);
  request.sendReply('Done');

  expect((await first.model.takeNext()).results).toEqual(['shipped']);
  await first.stop();
});

test('after a crash in a tool, neither example runs it again', async () => {
  const sessions = EXAMPLES.map(() => cluster.createSession());
  await Promise.all(EXAMPLES.map((example, index) => startRunAtLookup(sessions[index], example)));
  // As a real model does, it repeats a call that its history lacks.
  for (const { key, model } of sessions) {
    model.setHandler((request) =>
      request.results.length > 0
        ? request.sendReply('Done')
        : request.callTools({ name: 'find_order', args: { order: key } }),
    );
    shop.getQueue(key).setHandler((lookup) => lookup.returnResult());
  }
  await cluster.workers[0].kill();
  await cluster.replaceExitedProcesses();

  for (const session of sessions) {
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect(shop.getQueue(session.key).all).toHaveLength(1);
    expect(session.model.all.at(-1).results).toEqual([expect.stringContaining('The outcome of this call is unknown')]);
  }
});

test("a graceful shutdown waits for each example's tool, after it has given up on a model call", async () => {
  const sessions = EXAMPLES.map(() => cluster.createSession());
  const lookups = await Promise.all(EXAMPLES.map((example, index) => startRunAtLookup(sessions[index], example)));
  const modelCallSession = cluster.createSession();
  const modelCall = await modelCallSession.startRunAtModelCall('A', onChannel('ai-sdk'));
  for (const { model } of [...sessions, modelCallSession]) model.setHandler((request) => request.sendReply('Done'));
  const exit = cluster.workers[0].terminate();
  await waitUntil(() => modelCall.isAborted);
  for (const lookup of lookups) lookup.returnResult();
  await exit;
  await cluster.replaceExitedProcesses();

  for (const session of sessions) {
    await session.waitUntilIdle();
    expect(session.model.all.at(-1).results).toEqual(['shipped']);
  }
});

describe('any loop', () => {
  const scripted = onChannel('scripted');

  test('may just return its reply, and is called again for steering', async () => {
    const session = cluster.createSession();
    const slow = await session.send('slow', scripted);
    const pendingTool = await session.tools.takeNext();
    const steered = await session.send('B', scripted);
    pendingTool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([['slow', 'B']]);
    expect([(await session.getMessage(slow)).reply.text, (await session.getMessage(steered)).reply.text]).toEqual([
      'At last',
      're: B',
    ]);
  });

  test('reads a failed and a stopped request as closed', async () => {
    const session = cluster.createSession();
    await session.ask('refuse', scripted);
    await session.send('slow', scripted);
    const pendingTool = await session.tools.takeNext();
    await session.stop();
    pendingTool.returnResult();

    expect((await session.ask('history', scripted)).reply.text.split('\n')).toEqual([
      'user: refuse',
      expect.stringMatching(/^assistant: .*request failed/),
      'user: slow',
      expect.stringMatching(/^assistant: .*request was stopped/),
      'user: history',
    ]);
  });

  test('is abandoned if it ignores its signal, and its late reply is dropped', async () => {
    const session = cluster.createSession();
    await session.send('slow', scripted);
    const pendingTool = await session.tools.takeNext();
    await session.ask('B', { ...scripted, mode: 'interrupt' });
    pendingTool.returnResult();
    await session.ask('C', scripted);

    expect((await session.getEventsByType('assistant.message')).map(({ text }) => text)).toEqual(['re: B', 're: C']);
  });

  test('is told its route, senders, instructions and what their role allows', async () => {
    const sender = { id: 'u1', role: 'guest' };
    const { reply } = await cluster.createSession().ask('context', { ...scripted, sender });

    expect(JSON.parse(reply.text)).toEqual(['scripted', [sender], 'Be brief.', true, false]);
  });

  test("may mix its own calls with steerq's, which wait for approval, and each call gets one result", async () => {
    const session = cluster.createSession();
    const message = await session.send('mixed', scripted);
    await session.waitForEvent('run.released');
    getBody(await session.api.sendRequest('POST', `${session.path}/approvals/a`, { approve: true }), 200);
    (await session.tools.takeNext()).returnResult('stepped');

    expect(JSON.parse((await session.waitForFinalStatus(message)).reply.text)).toEqual([
      { signature: 's' },
      'stepped',
      '{"found":1}',
      'This call got no result. It may have taken effect.',
    ]);
  });

  test('is delayed by a wrapped LoopDelay, and its open call gets a result', async () => {
    const session = cluster.createSession();
    const { reply } = await session.ask('delayed', scripted);

    expect(JSON.parse(reply.text)).toEqual(['', 'This call got no result. It may have taken effect.']);
    expect((await session.getEventsByType('run.delayed')).map(({ reason }) => reason)).toEqual(['rate-limit']);
  });

  const INTERNAL = "The run failed on an internal error. The worker's log has it. Send /retry to try again.";
  test.each([
    ['silent', 'answered', 'The agent finished without an answer.', undefined],
    [
      'endless',
      'failed',
      'The run reached its limit of 3 turns without a reply. Send /retry to continue, or ask for less at a time.',
      'run-limit',
    ],
    ['refuse', 'failed', 'The shop is closed.', 'model-refused'],
    ['crash', 'failed', INTERNAL, 'internal'],
    ['twice', 'failed', INTERNAL, 'internal'],
    ['/compact', 'handled', 'This agent has no /compact.', undefined],
  ])('%s ends %s, and the session continues', async (script, status, text, code) => {
    const session = cluster.createSession();
    const message = await session.ask(script, scripted);

    expect([message.status, message.notice]).toEqual([status, { text, code }]);
    expect((await session.ask('B', scripted)).reply).toEqual({ text: 're: B' });
  });
});
