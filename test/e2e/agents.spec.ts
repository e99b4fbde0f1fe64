// The deployment in examples/team, with its models pointed at a mock.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import JSON5 from 'json5';
import { loadConfig } from '#libs/config';
import { ApiClient, getBody, replyWithEcho, waitUntil } from '../support/index.ts';
import { AimockServer } from '../support/aimock-server.ts';
import { useCluster } from '../support/use-cluster.ts';

const resolveExamplePath = (name) => fileURLToPath(new URL(`../../examples/team/${name}`, import.meta.url));
const team = JSON5.parse(readFileSync(resolveExamplePath('steerq.json5'), 'utf8'));
const { support, coder } = team.agents;
support.model.baseUrl = coder.model.baseUrl = '${MODEL_URL}';
support.tools.module = resolveExamplePath(support.tools.module);
coder.tools.mcp.demo.cwd = resolveExamplePath('');
team.access.keys.both = { secret: 'both-key-0123456789', prefix: '', agents: ['support', 'coder'] };
team.access.keys.older = { secret: 'older-key-0123456789', prefix: '' };

const mock = new AimockServer();
const env = {
  STEERQ_TOKEN: 'operator-token-0123456789',
  SHOP_KEY: 'shop-key-0123456789',
  CI_KEY: 'ci-key-0123456789',
  ANTHROPIC_API_KEY: 'sk-support',
  OPENAI_API_KEY: 'sk-coder',
  get MODEL_URL() {
    return mock.baseUrl;
  },
};
const cluster = useCluster({ apis: 1, workers: 1, modelServer: mock, config: team, env });

const createApiClient = (secret) => new ApiClient(() => [cluster.apis[0].url], { authorization: `Bearer ${secret}` });
const [shop, ci, both, older] = [
  env.SHOP_KEY,
  env.CI_KEY,
  ...['both', 'older'].map((name) => team.access.keys[name].secret),
].map(createApiClient);
const onChannel = (channel) => ({ route: { channel } });
const getProblem = ({ status, body }) => [status, body.detail];

/** A session that its first command has given to an agent. */
async function createAgentSession(agent) {
  const session = cluster.createSession();
  await session.ask('/status', { agent });
  return session;
}

test("the support agent and the coding bot work concurrently, and neither sees the other's tools or history", async () => {
  const [customer, developer] = [cluster.createSession(), cluster.createSession()];
  const [supportRequest, coderRequest] = await Promise.all([
    customer.startRunAtModelCall('Refund order 7', onChannel('Telegram')),
    developer.startRunAtModelCall('Add 2 and 3', onChannel('slack')),
  ]);

  supportRequest.callTools(
    { name: 'demo__echo', args: { message: 'hi' } },
    { id: 'r1', name: 'refund', args: { order: '7' } },
  );
  coderRequest.callTools({ name: 'demo__get-sum', args: { a: 2, b: 3 } }, { name: 'refund', args: { order: '8' } });
  await customer.waitForEvent('approval.requested');
  const summed = await developer.model.takeNext();
  summed.sendReply('It is 5');
  getBody(await shop.sendRequest('POST', `${customer.path}/approvals/r1`, { approve: true }), 200);
  const refunded = await customer.model.takeNext();
  refunded.sendReply('Refunded');
  await Promise.all([customer.waitUntilIdle(), developer.waitUntilIdle()]);

  expect([supportRequest.headers['x-api-key'], coderRequest.headers.authorization]).toEqual([
    'sk-support',
    'Bearer sk-coder',
  ]);
  expect([supportRequest.toolNames, coderRequest.toolNames]).toEqual([
    ['find_order', 'refund'],
    ['demo__echo', 'demo__get-sum'],
  ]);
  expect(refunded.results).toEqual([
    'There is no tool named "demo__echo". Tools: find_order, refund.',
    'Refunded order 7.',
  ]);
  expect(summed.results).toEqual(['The sum of 2 and 3 is 5.', expect.stringContaining('unsupported call')]);
  expect(JSON.stringify(refunded.wire)).not.toMatch(/Add 2|its code/);
  expect(JSON.stringify(summed.wire)).not.toMatch(/order 7|about orders/);
  const getRecordedAgents = async (session) => [(await session.getEvents())[0].agent, (await session.getView()).agent];
  expect([await getRecordedAgents(customer), await getRecordedAgents(developer)]).toEqual([
    ['support', 'support'],
    ['coder', 'coder'],
  ]);
});

test('the first message chooses the agent permanently', async () => {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  await session.ask('A', { agent: ' Support ', ...onChannel('slack') });
  await session.ask('/new');
  await session.ask('B');

  expect(session.model.all.map(({ body }) => body.model)).toEqual([support.model.name, support.model.name]);
  const taken = [409, 'This session belongs to the agent "support". Use another session for "coder".'];
  expect(getProblem(await session.postMessage('C', { agent: 'coder' }))).toEqual(taken);
  expect(getProblem(await session.postMessage('/new', onChannel('slack')))).toEqual(taken);
  expect(getProblem(await session.postMessage('D', { agent: 'constructor' }))).toEqual([
    400,
    'agent "constructor" is not one of the configured agents.',
  ]);
});

test('a key starts only its own agents, and need not name its only one', async () => {
  const session = cluster.createSession();
  const onlySupport = [403, 'This key or token may use only these agents: support.'];

  expect(getProblem(await session.withApiClient(shop).postMessage('A', { agent: 'coder' }))).toEqual(onlySupport);
  expect(getProblem(await session.withApiClient(shop).postMessage('A', onChannel('slack')))).toEqual(onlySupport);
  expect((await session.withApiClient(older).postMessage('A', { agent: 'support' })).status).toBe(403);
  expect(await session.getView()).toBeUndefined();
  await session.withApiClient(shop).send('/status');
  expect((await session.getView()).agent).toBe('support');
});

test("a key can do nothing in another agent's session, though it is under its prefix", async () => {
  const session = await createAgentSession('coder');
  const { messageId } = await session.waitForEvent('message.received');
  const requests: [string, string, object?][] = [
    ['GET', ''],
    ['GET', '/events'],
    ['GET', '/export'],
    ['GET', `/messages/${messageId}`],
    ['PATCH', `/messages/${messageId}`, { text: 'A' }],
    ['POST', '/messages', { text: 'A' }],
    ['POST', '/stop'],
    ['POST', '/approvals/r1', { approve: true }],
    ['DELETE', ''],
  ];
  for (const [method, path, body] of requests) {
    const response = await shop.sendRequest(method, session.path + path, body);
    expect([method, path, ...getProblem(response)]).toEqual([
      method,
      path,
      403,
      'This key or token may use only these agents: support.',
    ]);
  }

  const listSessionKeys = async (api) =>
    (await api.sendRequest('GET', `/v1/sessions?search=${session.key}`)).body.sessions.map(({ key }) => key);
  await waitUntil(async () => (await listSessionKeys(ci)).length);
  expect([await listSessionKeys(ci), await listSessionKeys(shop)]).toEqual([[session.key], []]);
});

test("a stream that was opened before a session became another agent's ends with nothing sent", async () => {
  const session = cluster.createSession();
  const stream = await fetch(`${cluster.apis[0].url}${session.path}/events`, {
    headers: { accept: 'text/event-stream', ...shop.headers },
  });
  await session.ask('/status', { agent: 'coder' });

  expect([stream.status, await stream.text()]).toEqual([200, '']);
});

test("a stream ends when its session is erased and begins again as another agent's", async () => {
  const session = await createAgentSession('support');
  const headers = { accept: 'text/event-stream', ...shop.headers };
  const stream = await fetch(`${cluster.apis[0].url}${session.path}/events`, { headers });
  await cluster.api.sendRequest('DELETE', session.path);
  await session.ask('/status', { agent: 'coder' });

  expect(await stream.text()).not.toContain('coder');
});

test('a browser token reaches the agent that it was minted for, and cannot choose another', async () => {
  const [session, taken] = [cluster.createSession(), await createAgentSession('coder')];
  const createToken = (key, { key: name }, agent?) =>
    key.sendRequest('POST', '/v1/tokens', { session: name, sender: { id: 'visitor' }, agent });
  const createBrowserClient = async (...args) => createApiClient((await createToken(...args)).body.token);
  const postMessage = (api, fields?) =>
    api.sendRequest('POST', `${session.path}/messages`, { text: '/status', ...fields });

  expect((await createToken(shop, session, 'coder')).status).toBe(403);
  expect((await postMessage(await createBrowserClient(both, session), { agent: 'coder' })).status).toBe(403);
  expect((await postMessage(await createBrowserClient(both, session, 'support'), { agent: 'coder' })).status).toBe(403);
  expect(
    (await (await createBrowserClient(both, taken, 'support')).sendRequest('GET', `${taken.path}/events`)).status,
  ).toBe(403);
  expect((await postMessage(await createBrowserClient(both, session, 'support'))).status).toBe(202);
  expect((await session.getView()).agent).toBe('support');
});

test('a session whose agent has left the configuration goes to no other', async () => {
  const session = await createAgentSession('support');
  const configText = readFileSync(cluster.configFile, 'utf8');
  writeFileSync(cluster.configFile, JSON.stringify({ model: JSON.parse(configText).model }));
  await cluster.workers[0].kill();
  await cluster.replaceExitedProcesses();
  const { status, notice } = await session.ask('A');

  expect([status, notice.text]).toEqual([
    'failed',
    `This session's agent, "support", is not in the worker's configuration. Ask the operator to fix this, then send /retry.`,
  ]);
  expect(session.model.all).toEqual([]);
});

describe('the configuration', () => {
  const directory = mkdtempSync(join(tmpdir(), 'steerq-agents-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  const model = { baseUrl: 'http://127.0.0.1/v1', name: 'm' };

  test('of the example loads as it is', () => {
    expect(Object.keys(loadConfig({ file: resolveExamplePath('steerq.json5'), env }).agents)).toEqual([
      'support',
      'coder',
    ]);
  });

  test.each([
    [{ agents: { a: {} } }, 'agents.a.model is missing'],
    [{ agents: { Support: { model } } }, 'agents.Support: expected a name of up to 64 lower-case'],
    [
      { model, agents: { a: { channels: ['slack'] }, b: { channels: ['Slack'] } } },
      'agents.b.channels: "slack" already belongs to the agent "a"',
    ],
    [
      { agents: { a: { model } }, access: { keys: { k: { secret: env.CI_KEY, prefix: '' } } } },
      'there is no agent "default". Set access.keys.k.agents.',
    ],
    [{ model: { provider: 'Anthropic', name: 'm' } }, 'model.apiKey (or STEERQ_MODEL_API_KEY): is missing'],
    [{ tools: { mcp: { s: { command: 'node', url: model.baseUrl } } } }, 'tools.mcp.s: expected either "command"'],
    [{ runtime: { kind: 'module' } }, 'runtime.module: goes with kind: "module"'],
  ])('%j is rejected', (config, cause) => {
    writeFileSync(join(directory, 'steerq.json5'), JSON.stringify(config));

    expect(() => loadConfig({ file: join(directory, 'steerq.json5'), env: {} })).toThrow(cause);
  });
});
