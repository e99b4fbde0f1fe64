import { replyWithEcho, waitUntil } from '../support/index.ts';
import { AimockServer } from '../support/aimock-server.ts';
import { useCluster } from '../support/use-cluster.ts';

const mock = new AimockServer();
const createModelConfig = (provider, name, overrides?) => ({ provider, name, baseUrl: '${MODEL_URL}', ...overrides });
const tools = { module: new URL('../fixtures/gated-tools.mjs', import.meta.url).pathname };
/** Each agent is on the channel of its name. */
const createAgents = (models) =>
  Object.fromEntries(Object.entries(models).map(([name, model]) => [name, { model, tools, channels: [name] }]));
const onChannel = (channel) => ({ route: { channel } });
const createWireUsage = (input, output) => ({ prompt_tokens: input, completion_tokens: output });

const cluster = useCluster({
  modelServer: mock,
  env: {
    get MODEL_URL() {
      return mock.baseUrl;
    },
  },
  config: {
    limits: { sessionTokens: 5000 },
    agents: createAgents({
      anthropic: createModelConfig('anthropic', 'claude-sonnet-4-5', {
        options: { thinking: { type: 'enabled', budgetTokens: 2000 } },
      }),
      openai: createModelConfig('openai', 'gpt-5'),
      google: createModelConfig('google', 'gemini-3-pro-preview'),
      compatible: createModelConfig('openai-compatible', 'deepseek-reasoner'),
      failover: createModelConfig('anthropic', 'claude-sonnet-4-5', {
        fallback: createModelConfig('openai-compatible', 'spare'),
      }),
    }),
  },
});

test('reasoning and its signatures go back to each provider after a crash, with steering behind the results', async () => {
  const names = ['anthropic', 'openai', 'google', 'compatible'];
  const sessions = names.map(() => cluster.createSession());
  const thought = { reasoning: 'Look it up first.', reasoningSignature: 'signed-1', redactedThinking: ['redacted-1'] };
  const toolCalls = [{ id: 'call_1', name: 'read', arguments: '{"q":"x"}' }];
  const signGemini = (stream) => stream.replace(/"thoughtSignature":"[^"]*"/, '"thoughtSignature":"signed-2"');
  for (const [index, session] of sessions.entries()) {
    await (
      await session.startRunAtModelCall('A', onChannel(names[index]))
    ).respondWithFixture({ toolCalls, ...thought }, signGemini);
    await session.tools.takeNext();
    await session.send('B', onChannel(names[index]));
  }

  await cluster.workers[0].kill();
  await cluster.replaceExitedProcesses();
  for (const session of sessions) session.tools.setHandler((tool) => tool.returnResult());
  const requests = await Promise.all(sessions.map((session) => session.model.takeNext()));
  requests.forEach(replyWithEcho);

  for (const { transcript } of requests)
    expect(transcript).toEqual(['user: A', 'assistant: read()', 'tool: done', 'user: B']);
  const [anthropic, openai, google, compatible] = requests.map(({ wire }) => wire);
  expect(anthropic.messages[1].content).toEqual([
    { type: 'redacted_thinking', data: 'redacted-1' },
    { type: 'thinking', thinking: thought.reasoning, signature: 'signed-1' },
    { type: 'tool_use', id: 'call_1', name: 'read', input: { q: 'x' } },
  ]);
  const { id } = openai.input[1];
  expect(openai.input[1]).toEqual({
    type: 'reasoning',
    id: expect.stringMatching(/^rs/),
    encrypted_content: btoa(`aimock-encrypted-reasoning:${id}`),
    summary: [{ type: 'summary_text', text: thought.reasoning }],
  });
  expect(google.contents[1].parts).toEqual([
    { text: thought.reasoning, thought: true },
    { functionCall: { id: 'call_1', name: 'read', args: { q: 'x' } }, thoughtSignature: 'signed-2' },
  ]);
  expect(compatible.messages[1].reasoning_content).toBe(thought.reasoning);
  for (const session of sessions)
    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered', B: 'answered' });
});

test('tokens are recorded for each turn, run and session, and a spent budget stops the model even after /new', async () => {
  const session = cluster.createSession();
  session.tools.setHandler((tool) => tool.returnResult());
  const toolCalls = [{ name: 'work', arguments: '{}' }];
  await (await session.startRunAtModelCall('A')).respondWithFixture({ toolCalls, usage: createWireUsage(1000, 10) });
  await (await session.model.takeNext()).respondWithFixture({ content: 'Done', usage: createWireUsage(2000, 20) });
  await session.waitUntilIdle();
  await (await session.startRunAtModelCall('B')).respondWithFixture({ toolCalls, usage: createWireUsage(3000, 30) });
  await session.waitUntilIdle();
  await session.ask('/new');
  const rejected = await session.ask('C');

  const createUsage = (inputTokens, outputTokens) => ({ inputTokens, outputTokens });
  const getUsages = async (type) => (await session.getEventsByType(type)).map(({ usage }) => usage);
  expect(await getUsages('assistant.message')).toEqual([
    createUsage(1000, 10),
    createUsage(2000, 20),
    createUsage(3000, 30),
  ]);
  expect(await getUsages('run.ended')).toEqual([createUsage(3000, 30), createUsage(3000, 30), undefined]);
  expect((await session.getView()).usage).toEqual(createUsage(6000, 60));
  expect([rejected.status, rejected.notice.text]).toEqual([
    'failed',
    'This session has used its budget of 5000 tokens. Ask the operator to raise it, then send /retry.',
  ]);
  expect(session.model.all).toHaveLength(3);
});

test("the fallback finishes a run whose model's stream failed, under a new attempt and without the other's reasoning", async () => {
  const session = cluster.createSession();
  const subscription = await session.followEvents();
  session.tools.setHandler((tool) => tool.returnResult());
  const first = await session.startRunAtModelCall('A', onChannel('failover'));
  await first.respondWithFixture({ toolCalls: [{ name: 'work', arguments: '{}' }], reasoning: 'Private thought' });
  const broken = await session.model.takeNext();
  broken.streamText('Half');
  await waitUntil(() => subscription.deltas.length);
  broken.truncateStream();
  const fallbackRequest = await session.model.takeNext();
  fallbackRequest.sendReply('Whole');
  await waitUntil(() => subscription.events.at(-1).type === 'run.ended');
  subscription.close();

  expect([fallbackRequest.body.model, fallbackRequest.transcript]).toEqual([
    'spare',
    ['user: A', 'assistant: work()', 'tool: done'],
  ]);
  expect(JSON.stringify(fallbackRequest.wire)).not.toContain('Private thought');
  const assistantMessages = (await session.getEventsByType('assistant.message')).map(({ text, fallback }) => [
    text,
    fallback,
  ]);
  expect(assistantMessages).toEqual([
    ['', undefined],
    ['Whole', 'spare'],
  ]);
  expect(subscription.deltas.map(({ attempt, text }) => [attempt, text])).toEqual([
    [2, 'Half'],
    [3, ''],
    [3, 'Whole'],
  ]);
});
