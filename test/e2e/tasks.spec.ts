import { fileURLToPath } from 'node:url';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const module = fileURLToPath(new URL('../fixtures/background-tools.mjs', import.meta.url));

const cluster = useCluster({
  workers: 2,
  timeScale: 0.5,
  config: {
    tools: { module, builtin: ['tasks', 'delegate'], approval: ['deploy'] },
    agents: { researcher: { instructions: 'You research.', tools: { module, approval: ['work'] } } },
    access: { roles: { guest: { commands: ['tasks', 'new'], tools: ['delegate', 'read'] } } },
  },
});

const sendRequest = (session, method, path = '') => session.api.sendRequest(method, session.path + path);
const listTasks = async (session) => (await sendRequest(session, 'GET', '/tasks')).body.tasks;
const waitUntilErased = (key) =>
  waitUntil(async () => (await cluster.api.sendRequest('GET', `/v1/sessions/${key}`)).status === 404);

/** Resolves to the result that the model gets at once. The run then ends. */
async function callTool(session, call, fields) {
  (await session.startRunAtModelCall('Call it', fields)).callTools(call);
  const request = await session.model.takeNext();
  request.sendReply('Called');
  await waitUntil(async () => (await session.getView()).state === 'idle');
  return request.results[0];
}

async function startTask(session, call, fields) {
  const [, taskId] = /^Started task (\w+)/.exec(await callTool(session, call, fields));
  return taskId;
}

async function takeEventText(session) {
  const request = await session.model.takeNext();
  request.sendReply('Noted');
  return request.newTexts.join('|');
}

test('the conversation goes on during a task, whose result arrives once, on the route that started it', async () => {
  const session = cluster.createSession();
  const sender = { id: 'u1' };
  const taskId = await startTask(session, { name: 'build', args: { q: 'all' } }, { route: { chat: 'first' }, sender });
  const call = await session.tools.takeNext();
  expect(call.report).toMatchObject({
    args: { q: 'all' },
    sessionKey: session.key,
    route: { chat: 'first' },
    senders: [sender],
  });

  call.returnResult('progress: half');
  await session.waitForEvent('task.progressed');
  const [task] = await listTasks(session);
  expect(task).toMatchObject({ id: taskId, name: 'build', status: 'running', progress: 'progress: half' });
  replyWithEcho(await session.startRunAtModelCall('B', { route: { chat: 'second' } }));
  await session.waitForEvent('run.ended', 2);
  expect((await session.ask('/stop')).notice.text).toContain(`Still running: ${taskId} (build)`);
  expect((await session.ask('/tasks')).notice.text).toContain('"progress: half"');

  (await session.tools.takeNext()).returnResult('built');
  expect(await takeEventText(session)).toBe(`Task ${taskId} (build) has finished. Its result:\nbuilt`);
  expect((await session.waitForEvent('run.started', 3)).route.chat).toBe('first');
  await waitUntilErased(task.sessionKey);
  expect(await listTasks(session)).toEqual([]);
});

test.each([
  ['DELETE', (session, id) => sendRequest(session, 'DELETE', `/tasks/${id}`), true],
  ['/tasks cancel', (session, id) => session.ask(`/tasks Cancel ${id.toUpperCase()}`), true],
  ['erasing its child session', (session, id) => sendRequest(session, 'DELETE', `~task~${id}`), true],
  ['the tasks tool', (session, id) => callTool(session, { name: 'tasks', args: { action: 'cancel', id } }), false],
])('%s aborts a task, and wakes nobody', async (_, cancelTask, isModelTold) => {
  const session = cluster.createSession();
  const taskId = await startTask(session, 'build');
  const call = await session.tools.takeNext();
  await cancelTask(session, taskId);
  await waitUntil(() => call.isAborted);
  await waitUntilErased(`${session.key}~task~${taskId}`);

  await session.send('B');
  expect(await takeEventText(session)).toMatch(isModelTold ? /was cancelled.*\|B$/s : /^B$/);
});

test.each([
  ['/new', (session) => session.ask('/new')],
  ['erasing', (session) => sendRequest(session, 'DELETE')],
])('%s cancels tasks', async (_, cancelTasks) => {
  const session = cluster.createSession();
  const taskId = await startTask(session, 'build');
  const call = await session.tools.takeNext();
  await cancelTasks(session);
  await waitUntil(() => call.isAborted);
  await waitUntilErased(`${session.key}~task~${taskId}`);
  expect(await listTasks(session)).toEqual([]);
});

test("a child's key may be longer than other keys", async () => {
  const getStatus = async (key) => (await cluster.api.sendRequest('GET', `/v1/sessions/${key}~task~0123456789`)).status;
  expect([await getStatus('k'.repeat(256)), await getStatus('k'.repeat(257))]).toEqual([404, 400]);
});

test("without the stop right, a sender cannot cancel another's task", async () => {
  const session = cluster.createSession();
  const taskId = await startTask(session, 'build', { sender: { id: 'owner' } });
  const sender = { id: 'other', role: 'guest' };
  for (const text of [`/tasks cancel ${taskId}`, '/new'])
    expect((await session.ask(text, { sender })).notice.text).toContain("another sender's work");
  await sendRequest(session, 'DELETE', `/tasks/${taskId}`);
});

test('a task has its own timeout', async () => {
  const session = cluster.createSession();
  await startTask(session, 'hang');
  expect(await takeEventText(session)).toContain('300 ms');
  await waitUntil(() => session.tools.all[0].isAborted);
});

test('a task starts only once its call is approved, and asks no second time', async () => {
  const session = cluster.createSession();
  (await session.startRunAtModelCall('A')).callTools('deploy');
  await session.waitForEvent('approval.requested');
  expect(await listTasks(session)).toEqual([]);

  await session.ask('/approve all');
  (await session.model.takeNext()).sendReply('Started');
  (await session.tools.takeNext()).returnResult('deployed');
  expect(await takeEventText(session)).toContain('deployed');
});

test('after a crash, an idempotent task runs again, and the outcome of another is unknown', async () => {
  const [idempotent, other] = [cluster.createSession(), cluster.createSession()];
  await Promise.all([startTask(idempotent, 'search'), startTask(other, 'build')]);
  await Promise.all([idempotent, other].map(({ tools }) => tools.takeNext()));
  await Promise.all(cluster.workers.map((worker) => worker.kill()));
  await cluster.replaceExitedProcesses();

  (await idempotent.tools.takeNext()).returnResult('found');
  expect(await takeEventText(idempotent)).toContain('found');
  expect(await takeEventText(other)).toContain('unknown outcome');
  expect(other.tools.all).toHaveLength(1);
});

describe('delegate', () => {
  /** The model server tells sessions apart by a key in their first message. */
  async function delegateWork(session, fields) {
    const childModel = cluster.model.getQueue(`${session.key.replace('session-', 'session-0')}`);
    const text = `Research ${session.key.replace('session-', 'session-0')}`;
    const call = { name: 'delegate', args: { agent: 'researcher', text } };
    return { childModel, taskId: await startTask(session, call, fields) };
  }

  test.each([
    ['/approve', 'approved'],
    ['/deny', 'denied'],
  ])("%s in the parent decides a child's call", async (command, decision) => {
    const session = cluster.createSession();
    const { childModel, taskId } = await delegateWork(session, { route: { account: undefined }, text: session.key });
    (await childModel.takeNext()).callTools('work');
    await session.waitForEvent('approval.requested');
    expect((await session.getView()).approvals).toMatchObject([{ name: 'work', taskId }]);

    await session.ask(command);
    const child = cluster.createSession(`${session.key}~task~${taskId}`);
    expect(await child.waitForEvent('approval.decided')).toMatchObject({ name: 'work', decision });
    await sendRequest(session, 'DELETE', `/tasks/${taskId}`);
  });

  test("a child has its parent's tenant and the sender's tools, takes steering, and is erased with its parent", async () => {
    const session = cluster.createSession();
    const fields = {
      tenant: 'shop',
      sender: { id: 'u1', role: 'guest' },
      route: { account: undefined },
      text: session.key,
    };
    const { childModel, taskId } = await delegateWork(session, fields);
    const childPath = `/v1/sessions/${session.key}~task~${taskId}`;
    const request = await childModel.takeNext();
    expect([request.body.messages[0].content, request.toolNames]).toEqual(['You research.', ['read']]);
    expect((await cluster.api.sendRequest('GET', childPath)).body).toMatchObject({
      agent: 'researcher',
      tenant: 'shop',
      parentKey: session.key,
    });

    await callTool(session, { name: 'delegate', args: { action: 'steer', id: taskId, text: 'Be brief' } }, fields);
    await waitUntil(async () => (await cluster.api.sendRequest('GET', childPath)).body.waiting.length === 1);
    request.sendReply('Long');
    replyWithEcho(await childModel.takeNext());
    expect(await takeEventText(session)).toBe(`Task ${taskId} (delegate) has finished. Its result:\nre: Be brief`);

    await session.waitUntilIdle();
    expect((await cluster.api.sendRequest('GET', childPath)).status).toBe(200);
    await sendRequest(session, 'DELETE');
    expect((await cluster.api.sendRequest('GET', childPath)).status).toBe(404);
  });
});
