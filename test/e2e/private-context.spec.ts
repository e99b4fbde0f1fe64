// Private context, and the hooks of a tools module.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { Client } from '#libs/client';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { findKeysContaining } from '../support/redis-dump.ts';
import { useCluster } from '../support/use-cluster.ts';
import { useCollector } from '../support/use-collector.ts';

const TOKEN = 'an-operator-token-for-this-test';
const KEY = 'a-web-key-for-this-test-only-0123456789';
const [ALICE, BOB] = [{ id: 'alice' }, { id: 'bob' }];
const module = fileURLToPath(new URL('../fixtures/context-tools.mjs', import.meta.url));
const directory = mkdtempSync(join(tmpdir(), 'steerq-context-'));

const env = { STEERQ_TOKEN: TOKEN, STEERQ_LOG_LEVEL: 'debug', CLOSE_LOG: join(directory, 'closed.log') };
const collector = useCollector(env);
const cluster = useCluster({
  apis: 1,
  workers: 1,
  timeScale: 0.5,
  env,
  config: {
    instructions: 'Be brief.',
    model: { retries: 0 },
    feed: { retentionMs: 600_000 },
    messages: { queue: { debounceMs: 0 } },
    tools: { module, builtin: ['delegate'], approval: ['step'] },
    agents: { researcher: { instructions: 'You research.', tools: { module } } },
    access: { keys: { web: { secret: KEY, prefix: 'session-', agents: ['default'] } } },
  },
});
afterAll(() => rmSync(directory, { recursive: true }));

const createClient = (token = TOKEN) => new Client({ url: cluster.api.getNextUrl(), token });
const createContext = (fields = {}) => ({ secret: randomUUID(), ...fields });
const findStoredKeys = ({ secret }) => findKeysContaining(cluster.redis.url, secret);
const getInstructions = (request) => request.body.messages[0].content;

async function finishRun(session, tool) {
  tool.returnResult();
  const request = await session.model.takeNext();
  request.sendReply('Done');
  await session.waitUntilIdle();
  return request;
}

test('reaches a tool after a take-over, appears nowhere else, and is deleted with the answer', async () => {
  const session = cluster.createSession();
  const context = createContext({ limits: [1, 2.5, { deep: null }], text: 'é\ud800' });
  const message = await session.send('A', { sender: ALICE, context });
  const firstRequest = await session.model.takeNext();
  firstRequest.callTools('read');
  await cluster.findWorker(await session.tools.takeNext()).kill();
  await cluster.replaceExitedProcesses();

  const tool = await session.tools.takeNext();
  expect(tool.report).toMatchObject({ context, contexts: [{ sender: ALICE, context }] });
  expect(await findStoredKeys(context)).toEqual([expect.stringMatching(/:private:/)]);
  const client = createClient();
  const visible = [message, await session.getView(), await client.session(session.key).export(), firstRequest.body];
  visible.push((await finishRun(session, tool)).body, await client.events(), await session.getEvents());
  await waitUntil(() => JSON.stringify(collector.spans).includes(session.key));
  visible.push(collector.spans, ...cluster.processes.map(({ steerq }) => steerq.output));

  expect(JSON.stringify(visible)).not.toContain(context.secret);
  expect(await findStoredKeys(context)).toEqual([]);
});

test("a shared run has each sender's own context, and no single one", async () => {
  const session = cluster.createSession();
  const [aliceContext, bobContext] = [createContext(), createContext()];
  const first = await session.startRunAtToolCall('A', { sender: ALICE, context: aliceContext });
  await session.send('B', { sender: BOB, context: bobContext });
  first.returnResult();
  (await session.model.takeNext()).callTools('work');

  const second = await session.tools.takeNext();
  await finishRun(session, second);
  const third = await session.startRunAtToolCall('C', { sender: BOB });
  await finishRun(session, third);

  expect(first.report.context).toEqual(aliceContext);
  expect(second.report.context).toBeUndefined();
  expect(second.report.contexts).toEqual([
    { sender: ALICE, context: aliceContext },
    { sender: BOB, context: bobContext },
  ]);
  expect([third.report.context, third.report.contexts]).toEqual([undefined, []]);
});

test("a token's context of 16 KB is unreadable in it, and a browser cannot send its own", async () => {
  const session = cluster.createSession();
  const context = createContext({ scopes: Array(4080).fill('a') });
  const route = { account: session.key };
  const { token } = await createClient(KEY).mintToken({ session: session.key, sender: ALICE, route, context });
  const browser = createClient(token).session(session.key);

  await expect(browser.send({ text: 'A', context: {} })).rejects.toMatchObject({ status: 403 });
  await expect(
    createClient(`${token.slice(0, -4)}AAAA`)
      .session(session.key)
      .info(),
  ).rejects.toMatchObject({ status: 401 });
  await browser.send('A');
  (await session.model.takeNext()).callTools('work');
  const tool = await session.tools.takeNext();
  await finishRun(session, tool);

  expect(tool.report.context).toEqual(context);
  expect(
    token
      .split('.')
      .map((part) => Buffer.from(part, 'base64url'))
      .join(),
  ).not.toContain(context.secret);
});

test('a larger context is refused', async () => {
  const { status, body } = await cluster.createSession().postMessage('A', { context: 'é'.repeat(8192) });
  expect([status, body.detail]).toEqual([413, 'context has 16386 bytes as JSON; the limit is 16384.']);
});

test.each([
  ['a background tool', 'job'],
  ["a delegated agent's tool", { name: 'delegate', args: { agent: 'researcher', text: 'session-child' } }],
])("reaches %s and the run of the task's result", async (_name, call) => {
  const session = cluster.createSession();
  const context = createContext();
  let callCount = 0;
  const callOneTool = (request) =>
    request.results.length > 0 ? request.sendReply('Done') : request.callTools(callCount++ === 0 ? call : 'work');
  for (const key of [session.key, 'session-child']) cluster.model.getQueue(key).setHandler(callOneTool);
  // The model server tells sessions apart by the key in their messages, and a child has its parent's route.
  await session.ask(session.key, { sender: ALICE, context, route: { account: 'shop' } });

  const childKey = `${session.key}~task~${(await session.waitForEvent('task.started')).taskId}`;
  const taskTool = await cluster.tools.getQueue(call === 'job' ? session.key : childKey).takeNext();
  taskTool.returnResult();
  const resultTool = await session.tools.takeNext();
  resultTool.returnResult();
  await session.waitForEvent('run.ended', 2);

  expect([taskTool.report.context, resultTool.report.context]).toEqual([context, context]);
  expect(await findStoredKeys(context)).toEqual([]);
});

test('a failed message keeps it until the end of the next day, for its retry', async () => {
  const session = cluster.createSession();
  const context = createContext();
  (await session.startRunAtModelCall('A', { id: 'a', context })).sendError(401);
  await session.waitUntilIdle();

  const [key, ...otherKeys] = await findStoredKeys(context);
  const redis = new Redis(cluster.redis.url);
  expect([Math.ceil((await redis.ttl(key).finally(() => redis.disconnect())) / 86_400), otherKeys]).toEqual([2, []]);
  await createClient().session(session.key).retry('a');
  (await session.model.takeNext()).callTools('work');
  const tool = await session.tools.takeNext();
  await finishRun(session, tool);

  expect(tool.report.context).toEqual(context);
  expect(await findStoredKeys(context)).toEqual([]);
});

test("the retry of a task's result has it", async () => {
  const session = cluster.createSession();
  const context = createContext();
  (await session.startRunAtModelCall('A', { context })).callTools('job');
  (await session.model.takeNext()).sendReply('Started');
  await session.waitForEvent('run.ended');
  (await session.tools.takeNext()).returnResult();
  (await session.model.takeNext()).sendError(401);
  const { messageId } = await session.waitForEvent('message.settled', 2);

  await createClient().session(session.key).retry(messageId);
  (await session.model.takeNext()).callTools('work');
  const tool = await session.tools.takeNext();
  await finishRun(session, tool);

  expect([tool.report.context, await findStoredKeys(context)]).toEqual([context, []]);
});

test('a rewind deletes that of the failed message that it replaces', async () => {
  const session = cluster.createSession();
  const client = createClient().session(session.key);
  const context = createContext();
  (await session.startRunAtModelCall('A', { id: 'a', context })).sendError(401);
  await session.waitUntilIdle();
  cluster.model.resetHistory(session.key);
  session.model.setHandler(replyWithEcho);

  await client.wait((await client.rewind('a')).id);

  expect([await client.failures(), await findStoredKeys(context)]).toEqual([[], []]);
  await expect(client.retry('a')).rejects.toMatchObject({ status: 409 });
});

test("erasure deletes a scheduled and a failed message's", async () => {
  const session = cluster.createSession();
  const context = createContext();
  (await session.startRunAtModelCall('A', { context })).sendError(401);
  await session.send('B', { context, scheduledAt: Date.now() + 3_600_000 });
  await session.waitUntilIdle();
  expect(await findStoredKeys(context)).toHaveLength(2);

  await createClient().session(session.key).erase();

  expect(await findStoredKeys(context)).toEqual([]);
});

describe('instructions(run)', () => {
  test('follows the configured instructions, and is computed once a run, also across workers', async () => {
    const session = cluster.createSession();
    const plan = randomUUID();
    const first = await session.startRunAtModelCall('A', { context: { plan } });
    first.callTools('step');
    await session.waitForEvent('run.released');
    await cluster.workers[0].kill();
    await cluster.replaceExitedProcesses();
    await session.send('/approve');
    const second = await finishRun(session, await session.tools.takeNext());

    expect(getInstructions(first)).toMatch(new RegExp(`^Be brief.\n\nPlan ${plan}, call \\d+`));
    expect(getInstructions(second)).toBe(getInstructions(first));
    expect(await findStoredKeys({ secret: plan })).toEqual([]);

    cluster.model.resetHistory(session.key);
    const next = await session.startRunAtModelCall('B');
    replyWithEcho(next);
    expect(getInstructions(next)).toBe('Be brief.');
  });

  test('fails the run without a model call if its result is not text', async () => {
    const session = cluster.createSession();

    const { status, notice } = await session.ask('A', { context: { plan: 'invalid' } });

    expect([status, notice.text, session.model.all]).toEqual([
      'failed',
      expect.stringMatching(/instructions could not/),
      [],
    ]);
    await cluster.workers[0].waitForOutput(/a value of type number, not a string/);
  });
});

test('close() is called once at shutdown, although two agents share the module', async () => {
  await cluster.workers[0].terminate();
  expect(readFileSync(env.CLOSE_LOG, 'utf8')).toBe('closed\n');
});
