import { MockEndpoint, callModel, formatEvent, formatReplyStream } from './testing/mock-endpoint.js';

let endpoint;
beforeEach(async () => (endpoint = await new MockEndpoint().start()));
afterEach(() => endpoint.stop());

const GEMINI_STREAM = formatEvent({ candidates: [{ content: { parts: [{ text: 'Fine' }] }, finishReason: 'STOP' }] });
const GEMINI = { provider: 'google', name: 'gemini-3-pro-preview' };
const history = [
  { role: 'user', text: 'hi' },
  { role: 'assistant', text: '', toolCalls: [{ id: 'a', name: 'find', arguments: '{}' }] },
  { role: 'tool', callId: 'a', name: 'find', result: { text: 'here', outcome: 'ok' } },
  {
    role: 'assistant',
    text: 'Here',
    toolCalls: [],
    reasoning: { model: 'openai-compatible/m', data: { reasoning: 'hm' } },
  },
  { role: 'user', text: 'more' },
];

/** A provider that answers 400 with `message` unless the request passes `isValid`. */
function loadStrictModel(isValid, message, config) {
  const respond = (response, body) =>
    isValid(JSON.parse(body))
      ? response.end(config?.provider === 'google' ? GEMINI_STREAM : formatReplyStream('Fine'))
      : response.writeHead(400).end(JSON.stringify({ error: { message } }));
  return endpoint.loadModel(Array(5).fill(respond), config);
}

test.each([
  [
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    (body) => body.max_completion_tokens === 9 && !('max_tokens' in body),
  ],
  [
    'The `reasoning_content` in the thinking mode must be passed back to the API.',
    ({ messages }) => messages.every((message) => message.role !== 'assistant' || 'reasoning_content' in message),
  ],
  [
    'Function call is missing a thought_signature in functionCall parts.',
    ({ messages }) =>
      messages[1].tool_calls[0].extra_content?.google.thought_signature === 'skip_thought_signature_validator',
  ],
  ["'messages.3' : property 'reasoning' is unsupported", ({ messages }) => !('reasoning' in messages[3])],
])('the request form is learned from one rejection: %s', async (message, isValid) => {
  const model = await loadStrictModel(isValid, message, { maxOutputTokens: 9 });
  const replies = [await callModel(model, { history }), await callModel(model, { history })];

  expect([replies.map(({ text }) => text), endpoint.requests.length]).toEqual([['Fine', 'Fine'], 3]);
});

test('a form that does not help is tried once, and is not kept', async () => {
  const model = await loadStrictModel(() => false, 'The `reasoning_content` must be passed back to the API.');
  await expect(callModel(model, { history })).rejects.toMatchObject({ rejectionCause: 'stale-reasoning' });
  await expect(callModel(model, { history })).rejects.toThrow('HTTP 400');

  expect(endpoint.requests.map(({ body }) => body.includes('reasoning_content'))).toEqual([false, true, false, true]);
});

test("google is sent the skip signature for another model's call", async () => {
  const isValid = ({ contents }) => contents[1].parts[0].thoughtSignature === 'skip_thought_signature_validator';
  const model = await loadStrictModel(isValid, 'Function call is missing a thought_signature.', GEMINI);

  expect((await callModel(model, { history })).text).toBe('Fine');
});

test("google is sent a tool's references inlined, once it rejects them", async () => {
  const parameters = {
    type: 'object',
    properties: { definitions: { $ref: '#/definitions/a~1node', description: 'Root' }, remote: { $ref: 'other.json' } },
    definitions: { 'a/node': { type: 'object', properties: { next: { $ref: '#/definitions/a~1node' } } } },
  };
  const isValid = ({ tools }) => !JSON.stringify(tools).includes('$ref');
  const model = await loadStrictModel(isValid, 'reference to undefined schema at properties.definitions', GEMINI);
  await callModel(model, { tools: [{ name: 'walk', parameters }] });

  expect(
    endpoint.requests.map(({ body }) => JSON.parse(body).tools[0].functionDeclarations[0].parametersJsonSchema),
  ).toEqual([
    parameters,
    {
      type: 'object',
      properties: { definitions: { type: 'object', properties: { next: {} }, description: 'Root' }, remote: {} },
    },
  ]);
});
