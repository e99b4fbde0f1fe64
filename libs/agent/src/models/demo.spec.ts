import { demoModel, DEMO_TOOLS } from './demo.js';

const createUserEntry = (name, text) => ({
  role: 'user',
  text: `[message-from ${JSON.stringify({ sender: { name } })}]\n${text}`,
});
const createLookupEntries = (outcome) => [
  { role: 'assistant', text: '', toolCalls: [{ id: 'a', name: 'slow_lookup', arguments: '{}' }] },
  { role: 'tool', callId: 'a', name: 'slow_lookup', result: { text: '', outcome } },
];
const callModel = (history, request) =>
  demoModel.generateMessage({
    history,
    tools: DEMO_TOOLS,
    signal: new AbortController().signal,
    onText() {},
    ...request,
  });

test.each([
  ['a new message', [createUserEntry('A', 'one')]],
  ['an interrupt', [createUserEntry('A', 'one'), ...createLookupEntries('aborted'), createUserEntry('B', 'two')]],
])('%s starts the slow tool', async (_, history) => {
  expect((await callModel(history)).toolCalls.map(({ name }) => name)).toEqual(['slow_lookup']);
});

test('the streamed reply lists the messages since the last reply, and marks the steered ones', async () => {
  const earlier = [createUserEntry('A', 'old'), { role: 'assistant', text: 'done', toolCalls: [] }];
  let streamed = '';
  const reply = await callModel(
    [...earlier, createUserEntry('A', 'one'), ...createLookupEntries('ok'), createUserEntry(undefined, 'two\n😀')],
    {
      onText: (text) => (streamed += text),
    },
  );
  expect(streamed).toBe('[demo model] I saw 2 messages:\n- A: "one"\n- "two\\n😀" (steered in)');
  expect(reply).toEqual({ text: streamed, toolCalls: [] });
});

test('without its tool it replies at once', async () => {
  expect((await callModel([createUserEntry('A', 'one')], { tools: [] })).text).toBe(
    '[demo model] I saw 1 message:\n- A: "one"',
  );
});

test('the model and the tool honour their signal', async () => {
  const signal = AbortSignal.abort();
  await expect(callModel([createUserEntry('A', 'one')], { tools: [], signal })).rejects.toThrow('aborted');
  await expect(DEMO_TOOLS[0].execute({}, { signal })).rejects.toThrow('aborted');
});
