import { getEventListeners } from 'node:events';
import { configSchema } from '#libs/config';
import { createSessionKey, waitUntil } from '../../../../../test/support/index.ts';
import { AimockServer, PROVIDERS } from '../../../../../test/support/aimock-server.ts';
import { RunFailedError } from '../../runtime.js';
import { ContextOverflowError, RejectedHistoryError, RetryableModelError } from '../model.js';
import { createOpenAiCompatibleModel } from '../openai-compatible/openai-compatible.js';
import { MAX_RESPONSE_CHARS } from '../response-limits.js';
import { createProviderModel } from './provider-model.js';

const MODEL_NAMES = {
  'openai-compatible': 'deepseek-reasoner',
  anthropic: 'claude-sonnet-4-5',
  openai: 'gpt-5',
  google: 'gemini-3-pro-preview',
};
const WORK_TOOL = { name: 'work', parameters: { type: 'object', properties: { q: { type: 'string' } } } };

const mock = new AimockServer();
const models = [];
beforeAll(() => mock.start());
afterEach(() => {
  if (mock.violations.length) throw new Error(mock.violations.splice(0).join('\n'));
});
afterAll(() => Promise.all([mock.stop(), ...models.map((model) => model.close())]));

/** Starts one attempt. The first message names a session, by which the mock's request queue finds the request. */
async function callModel(provider, { history = [], settings, ...request } = {}) {
  const modelConfig = {
    provider,
    baseUrl: mock.baseUrl,
    name: MODEL_NAMES[provider],
    apiKey: 'sk-secret',
    ...settings,
  };
  const config = configSchema.parse({ model: modelConfig }).model;
  const model =
    provider === 'openai-compatible' ? createOpenAiCompatibleModel(config) : await createProviderModel(config);
  models.push(model);
  const key = createSessionKey();
  const streamed = [];
  const signal = request.signal ?? new AbortController().signal;
  const pendingMessage = model.generateMessage({
    instructions: 'Be brief.',
    history: [{ role: 'user', text: key }, ...history],
    tools: [WORK_TOOL],
    onText: (text) => streamed.push(text),
    signal,
    ...request,
  });
  const failure = pendingMessage.then(
    () => 'no failure',
    (error) => [error.constructor, error.message],
  );
  return { pendingMessage, failure, streamed, signal, takeRequest: () => mock.getQueue(key).takeNext() };
}

const createCall = (id, name = 'work', args = '{}') => ({ id, name, arguments: args });
const createToolEntry = (callId, text = 'done', name = 'work') => ({
  role: 'tool',
  callId,
  name,
  result: { text, outcome: 'ok' },
});

describe.each(PROVIDERS)('%s', (provider) => {
  test('streams text, counts tokens, and sends its key and headers', async () => {
    const { pendingMessage, streamed, signal, takeRequest } = await callModel(provider, {
      settings: { headers: { 'X-Team': 'shop' } },
    });
    const request = await takeRequest();
    const usage = {
      prompt_tokens: 30,
      completion_tokens: 7,
      input_tokens: 30,
      output_tokens: 7,
      promptTokenCount: 30,
      candidatesTokenCount: 7,
    };
    await request.respondWithFixture({ content: 'Grüße aus dem Lager', usage });

    const { text, toolCalls, usage: actualUsage } = await pendingMessage;
    expect([text, toolCalls, actualUsage]).toEqual(['Grüße aus dem Lager', [], { inputTokens: 30, outputTokens: 7 }]);
    expect(streamed).toEqual(['Grüße au', 's dem La', 'ger']);
    const { authorization, 'x-api-key': anthropicKey, 'x-goog-api-key': googleKey, 'x-team': team } = request.headers;
    expect([anthropicKey ?? googleKey ?? authorization.slice(7), team]).toEqual(['sk-secret', 'shop']);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('reads a batch of calls', async () => {
    const { pendingMessage, takeRequest } = await callModel(provider);
    (await takeRequest()).callTools(
      { id: 'a', name: 'work', args: { q: 'a long enough question' } },
      { id: 'b', name: 'work' },
    );

    expect((await pendingMessage).toolCalls).toEqual([
      createCall('a', 'work', '{"q":"a long enough question"}'),
      createCall('b', 'work', expect.stringMatching(/^(\{\})?$/)),
    ]);
  });

  test('is sent a valid history, whatever another model left in it', async () => {
    const foreign = { model: 'another/model', data: [{ type: 'reasoning', text: 'not yours' }] };
    const history = [
      {
        role: 'assistant',
        text: ' ',
        toolCalls: [createCall('fn.work:0', 'my.tool', '{"q":'), createCall('b')],
        reasoning: foreign,
      },
      createToolEntry('fn.work:0', 'half \ud83d', 'my.tool'),
      createToolEntry('b'),
      { role: 'user', text: 'one' },
      { role: 'user', text: 'two' },
      { role: 'assistant', text: '', toolCalls: [createCall('b')] },
      createToolEntry('b'),
      { role: 'assistant', text: '', toolCalls: [] },
      { role: 'user', text: 'three' },
    ];
    const request = await (await callModel(provider, { history })).takeRequest();
    request.sendReply('Fine');

    expect(request.transcript.slice(1)).toEqual([
      'assistant: my_tool(), work()',
      'tool: half \ufffd',
      'tool: done',
      'user: one',
      'user: two',
      'assistant: work()',
      'tool: done',
      'assistant: (no reply)',
      'user: three',
    ]);
    expect(JSON.stringify(request.wire)).not.toContain('not yours');
  });

  test('is sent images and PDFs', async () => {
    const files = [
      { mediaType: 'image/png', base64: 'aW1hZ2U=' },
      { name: 'a.pdf', mediaType: 'application/pdf', base64: 'cGRm' },
    ];
    const request = await (
      await callModel(provider, { history: [{ role: 'user', text: 'See', files }] })
    ).takeRequest();
    request.sendReply('Seen');

    const [image, pdf] = files.map(({ mediaType, base64 }) => `data:${mediaType};base64,${base64}`);
    const toSource = ({ mediaType, base64 }) => ({ type: 'base64', media_type: mediaType, data: base64 });
    const last = (request.wire.messages ?? request.wire.input ?? request.wire.contents).at(-1);
    expect((last.content ?? last.parts).slice(-2)).toEqual(
      {
        'openai-compatible': [
          { type: 'image_url', image_url: { url: image } },
          { type: 'file', file: { filename: 'a.pdf', file_data: pdf } },
        ],
        anthropic: [
          { type: 'image', source: toSource(files[0]) },
          { type: 'document', source: toSource(files[1]), title: 'a.pdf', cache_control: { type: 'ephemeral' } },
        ],
        openai: [
          { type: 'input_image', image_url: image },
          { type: 'input_file', filename: 'a.pdf', file_data: pdf },
        ],
        google: files.map(({ mediaType, base64 }) => ({ inlineData: { mimeType: mediaType, data: base64 } })),
      }[provider],
    );
  });

  const OVERFLOW_MESSAGES = {
    'openai-compatible': "This model's maximum context length is 8192 tokens.",
    anthropic: 'prompt is too long: 200251 tokens > 200000 maximum',
    openai: 'Your input exceeds the context window of this model.',
    google: 'The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).',
  };
  test.each([
    [
      400,
      OVERFLOW_MESSAGES[provider],
      ContextOverflowError,
      'The conversation is too long for the model (HTTP 400). Send /new to start afresh.',
    ],
    [
      401,
      'Bad key sk-secret',
      RunFailedError,
      'The model refused the API key (HTTP 401). Ask the operator to fix this, then send /retry.',
    ],
    [529, 'Overloaded', RetryableModelError, 'The model is unavailable (HTTP 529).'],
  ])('names the cause of a %i without quoting it', async (status, message, errorClass, notice) => {
    const { failure, takeRequest } = await callModel(provider);
    await (await takeRequest()).respondWithFixture({ status, error: { message } });

    expect(await failure).toEqual([errorClass, notice]);
  });

  test('reports an answer that was cut at the length limit', async () => {
    const { pendingMessage, takeRequest } = await callModel(provider);
    const addReason = (stream) =>
      stream.replace(
        /"type":"response.(?:completed|incomplete)","response":\{/,
        '$&"incomplete_details":{"reason":"max_output_tokens"},',
      );
    await (await takeRequest()).respondWithFixture({ content: 'It is', finishReason: 'length' }, addReason);

    expect(await pendingMessage).toMatchObject({ text: 'It is', finishReason: 'length' });
  });

  test.each([2, 9])('streams no text of an event with %i times the size limit', async (factor) => {
    const { pendingMessage, streamed, takeRequest } = await callModel(provider);
    const enlargeText = (stream) => stream.replace('Large', 'x'.repeat(factor * MAX_RESPONSE_CHARS));
    await (await takeRequest()).respondWithFixture({ content: 'Large' }, enlargeText);

    await expect(pendingMessage).rejects.toMatchObject({ providerError: { code: 'response_too_large' } });
    expect(streamed.join('')).toHaveLength(0);
  });

  test('streams no text after an abort', async () => {
    const controller = new AbortController();
    const streamed = [];
    const onText = (text) => {
      streamed.push(text);
      controller.abort(new RangeError('Stopped'));
    };
    const { failure, takeRequest } = await callModel(provider, { signal: controller.signal, onText });
    await (await takeRequest()).respondWithFixture({ content: 'Grüße aus dem Lager' }, (stream) => stream);

    expect([await failure, streamed]).toEqual([[RangeError, 'Stopped'], ['Grüße au']]);
  });

  test('passes Retry-After on', async () => {
    const { pendingMessage, takeRequest } = await callModel(provider);
    await (await takeRequest()).respondWithFixture({ status: 429, retryAfter: 7, error: { message: 'Slow down' } });

    await expect(pendingMessage).rejects.toHaveProperty('retryAfterMs', 7000);
  });

  test.each([
    ['endStreamEarly', "The model's answer broke off."],
    ['truncateStream', 'The connection to the model failed (UND_ERR_SOCKET).'],
  ])('an incomplete response is an error: %s', async (end, notice) => {
    const { failure, streamed, takeRequest } = await callModel(provider);
    const request = await takeRequest();
    request.streamText('Half');
    await waitUntil(() => streamed.length);
    request[end]();

    expect(await failure).toEqual([RetryableModelError, notice]);
  });

  test.each(['before', 'during'])('an abort %s the stream closes the connection', async (when) => {
    const controller = new AbortController();
    const { failure, streamed, takeRequest } = await callModel(provider, { signal: controller.signal });
    const request = await takeRequest();
    if (when === 'during') {
      request.streamText('Half');
      await waitUntil(() => streamed.length);
    }
    controller.abort(new RangeError('Stopped'));

    expect(await failure).toEqual([RangeError, 'Stopped']);
    await waitUntil(() => request.isAborted);
  });

  test('a filtered answer is not retryable', async () => {
    const { failure, takeRequest } = await callModel(provider);
    const filter = {
      anthropic: (stream) => stream.replace('"end_turn"', '"refusal"'),
      openai: (stream) =>
        stream.replace(
          /"type":"response.completed","response":\{/,
          '$&"incomplete_details":{"reason":"content_filter"},',
        ),
    };
    await (
      await takeRequest()
    ).respondWithFixture(
      { content: 'No', finishReason: provider in filter ? undefined : 'content_filter' },
      filter[provider],
    );

    expect(await failure).toEqual([
      RejectedHistoryError,
      "The model's content filter stopped the answer. Rephrase the message and send it again.",
    ]);
  });
});

test('an idle stream times out', async () => {
  const attempts = await Promise.all(
    PROVIDERS.map((provider) => callModel(provider, { settings: { idleTimeoutMs: 1000 } })),
  );
  await Promise.all(attempts.map(async ({ takeRequest }) => (await takeRequest()).streamText('Half')));

  expect(await Promise.all(attempts.map(({ failure }) => failure))).toEqual(
    PROVIDERS.map(() => [RetryableModelError, 'The model went silent.']),
  );
});

const createAnthropicError = (type, message) => ({ type: 'error', error: { type, message } });
const createOpenAiError = (type, code) => ({
  type: 'error',
  sequence_number: 1,
  error: { type, code, message: 'Oops' },
});
test.each([
  [
    'anthropic',
    createAnthropicError('overloaded_error', 'Overloaded'),
    { kind: 'outage', providerError: { type: 'overloaded_error' } },
  ],
  ['anthropic', createAnthropicError('rate_limit_error', 'Slow down'), { kind: 'rate-limit' }],
  ['anthropic', createAnthropicError('api_error', 'Oops'), { kind: 'server-error' }],
  ['anthropic', createAnthropicError('invalid_request_error', 'prompt is too long'), { code: 'context-overflow' }],
  ['openai', createOpenAiError('server_error', 'server_error'), { kind: 'server-error' }],
  [
    'openai',
    createOpenAiError('tokens', 'rate_limit_exceeded'),
    { kind: 'rate-limit', providerError: { code: 'rate_limit_exceeded' } },
  ],
  ['openai', createOpenAiError('invalid_request_error', 'context_length_exceeded'), { code: 'context-overflow' }],
  [
    'google',
    { error: { code: 503, status: 'UNAVAILABLE', message: 'Overloaded' } },
    { kind: 'outage', providerError: { type: 'UNAVAILABLE' } },
  ],
  ['google', { error: { code: 429, status: 'RESOURCE_EXHAUSTED', message: 'Slow down' } }, { kind: 'rate-limit' }],
  ['google', { candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] }, { kind: 'response' }],
])('%s: the error %j is understood at the start of a stream and in its middle', async (provider, error, expected) => {
  const event = `data: ${JSON.stringify(error)}\n\n`;
  for (const edit of [
    () => event,
    (stream) => stream.slice(0, stream.indexOf('\n\n', stream.indexOf('Half')) + 2) + event,
  ]) {
    const { pendingMessage, takeRequest } = await callModel(provider);
    await (await takeRequest()).respondWithFixture({ content: 'Half an answer' }, edit);

    await expect(pendingMessage).rejects.toMatchObject(expected);
  }
});

test('anthropic is asked to cache the instructions, the last prompt and this one, unless told not to', async () => {
  const history = [
    { role: 'assistant', text: 'On it', toolCalls: [createCall('a')] },
    createToolEntry('a'),
    { role: 'user', text: 'More' },
  ];
  const getCacheMarkers = async (options) => {
    const request = await (await callModel('anthropic', { history, settings: { options } })).takeRequest();
    request.sendReply('Fine');
    const { system, messages } = request.wire;
    return [...system, ...messages.flatMap(({ content }) => content)].map((block) => block.cache_control);
  };
  const createExpectedMarkers = (mark) => [mark, mark, undefined, undefined, undefined, mark];

  expect(await getCacheMarkers()).toEqual(createExpectedMarkers({ type: 'ephemeral' }));
  expect(await getCacheMarkers({ cacheControl: { type: 'ephemeral', ttl: '1h' } })).toEqual(
    createExpectedMarkers({ type: 'ephemeral', ttl: '1h' }),
  );
  expect(await getCacheMarkers({ cacheControl: null })).toEqual(createExpectedMarkers(undefined));
});

test("anthropic is asked to cache the configured instructions apart from a run's own", async () => {
  const fields = { instructions: 'Be brief.\n\nPlan: free', sharedInstructionsLength: 9 };
  const request = await (await callModel('anthropic', fields)).takeRequest();
  request.sendReply('Fine');

  expect(request.wire.system).toEqual([
    { type: 'text', text: 'Be brief.', cache_control: { type: 'ephemeral' } },
    { type: 'text', text: '\n\nPlan: free' },
  ]);
});

test("anthropic's cached tokens are counted as input", async () => {
  const { pendingMessage, takeRequest } = await callModel('anthropic');
  const usage = { input_tokens: 9, output_tokens: 2, cache_read_input_tokens: 900, cache_creation_input_tokens: 90 };
  await (await takeRequest()).respondWithFixture({ content: 'Hi', usage });

  expect((await pendingMessage).usage).toEqual({
    inputTokens: 999,
    outputTokens: 2,
    cacheReadTokens: 900,
    cacheWriteTokens: 90,
  });
});

test('a call that is cut off before its arguments cannot pass for one without any', async () => {
  const { pendingMessage, takeRequest } = await callModel('anthropic');
  const removeArguments = (stream) => stream.replace('"partial_json":"{}"', '"partial_json":""');
  await (
    await takeRequest()
  ).respondWithFixture({ toolCalls: [createCall('a')], finishReason: 'length' }, removeArguments);

  expect((await pendingMessage).toolCalls).toEqual([createCall('a', 'work', '{')]);
});

test('openai is asked to store nothing and to leave optional arguments optional', async () => {
  const settings = { maxOutputTokens: 500, options: { reasoningEffort: 'low' } };
  const request = await (await callModel('openai', { settings })).takeRequest();
  request.sendReply('Fine');

  const { store, include, reasoning, max_output_tokens: limit, tools } = request.wire;
  expect([store, include, reasoning.effort, limit]).toEqual([false, ['reasoning.encrypted_content'], 'low', 500]);
  expect(tools).toEqual([{ type: 'function', ...WORK_TOOL, strict: false }]);
});

test.each([
  ['anthropic', { content: 'No such order', is_error: true }],
  ['openai', { output: 'No such order' }],
  ['google', { functionResponse: { response: { content: 'No such order' } } }],
])("%s is sent a failed call's text unchanged", async (provider, expected) => {
  const history = [
    { role: 'assistant', text: '', toolCalls: [createCall('a')] },
    { ...createToolEntry('a'), result: { text: 'No such order', outcome: 'error' } },
  ];
  const request = await (await callModel(provider, { history })).takeRequest();
  request.sendReply('Sorry');

  const lastMessage = (request.wire.messages ?? request.wire.input ?? request.wire.contents).at(-1);
  expect((lastMessage.content ?? lastMessage.parts)?.[0] ?? lastMessage).toMatchObject(expected);
});

test('a bad option is not retryable', async () => {
  const { failure } = await callModel('anthropic', { settings: { options: { thinking: 'lots' } } });

  expect(await failure).toEqual([
    RunFailedError,
    expect.stringContaining('The model does not take these options, tools or files.'),
  ]);
});

test('a key in the environment is not sent to a configured base URL', async () => {
  process.env.ANTHROPIC_API_KEY = 'sk-of-the-environment';
  const request = await (await callModel('anthropic', { settings: { apiKey: undefined } })).takeRequest();
  request.sendReply('Fine');
  delete process.env.ANTHROPIC_API_KEY;

  expect(request.headers['x-api-key']).toBe('');
});
