import { EventEmitter, getEventListeners, once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import * as fc from 'fast-check';
import { RunFailedError } from '../../runtime.js';
import {
  InvalidModelResponseError,
  ContextOverflowError,
  RejectedHistoryError,
  RetryableModelError,
} from '../model.js';
import {
  API_KEY,
  callModel,
  formatDelta,
  DONE,
  MockEndpoint,
  formatEvent,
  formatFinish,
  formatReplyStream,
} from '../testing/mock-endpoint.js';

let endpoint;
beforeEach(async () => (endpoint = await new MockEndpoint().start()));
afterEach(() => endpoint.stop());

const callWithResponse = (mockResponse, config) => callModel(endpoint.createModel([mockResponse], config));
const formatCallFragment = (index, id, name, args) =>
  formatDelta({ tool_calls: [{ index, id, function: { name, arguments: args } }] });
const createCall = (id, name, args) => ({ id, name, arguments: args });
const GENERATED_ID = expect.stringMatching(/^call_[0-9a-f]{24}$/);

describe('the request', () => {
  const createToolEntry = (callId, text) => ({ role: 'tool', callId, name: 'find', result: { text, outcome: 'ok' } });
  const createWireCall = (id, name, args) => ({ id, type: 'function', function: { name, arguments: args } });

  test('holds the instructions, tools and history, and only grows at its end', async () => {
    const model = endpoint.createModel([formatReplyStream('a'), formatReplyStream('b')]);
    const tools = [{ name: 'find', description: 'Find' }];
    const history = [
      { role: 'user', text: 'where is "it"?' },
      { role: 'assistant', text: '', toolCalls: [createCall('c1', 'find', '{ "q": 1.0 }')] },
      createToolEntry('c1', 'here'),
    ];
    await callModel(model, { instructions: 'Be brief.', tools, history });
    await callModel(model, { instructions: 'Be brief.', tools, history: [...history, { role: 'user', text: 'more' }] });

    const [first, second] = endpoint.requests;
    expect([first.url, first.headers.authorization]).toEqual(['/v1/chat/completions', `Bearer ${API_KEY}`]);
    expect(JSON.parse(first.body)).toEqual({
      model: 'm',
      stream: true,
      stream_options: { include_usage: true },
      tools: [{ type: 'function', function: { ...tools[0], parameters: { type: 'object', properties: {} } } }],
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: 'where is "it"?' },
        { role: 'assistant', content: null, tool_calls: [createWireCall('c1', 'find', '{ "q": 1.0 }')] },
        { role: 'tool', tool_call_id: 'c1', content: 'here' },
      ],
    });
    expect(second.body).toBe(`${first.body.slice(0, -2)},{"role":"user","content":"more"}]}`);
    expect(second.port).toBe(first.port);
  });

  test('sanitizes entries that a provider would reject in every later request', async () => {
    const history = [
      { role: 'user', text: 'half \ud83d' },
      { role: 'assistant', text: ' ', toolCalls: [createCall('a', 'my.tool', '{"q":'), createCall('b', '', '')] },
      createToolEntry('a', '\ude00'),
      createToolEntry('b', 'no'),
      { role: 'assistant', text: '', toolCalls: [] },
    ];
    await callModel(endpoint.createModel([formatReplyStream('a')]), { history });
    expect(JSON.parse(endpoint.requests[0].body)).toEqual({
      model: 'm',
      stream: true,
      stream_options: { include_usage: true },
      messages: [
        { role: 'user', content: 'half \ufffd' },
        {
          role: 'assistant',
          content: null,
          tool_calls: [createWireCall('a', 'my_tool', '{}'), createWireCall('b', 'unnamed', '{}')],
        },
        { role: 'tool', tool_call_id: 'a', content: '\ufffd' },
        { role: 'tool', tool_call_id: 'b', content: 'no' },
        { role: 'assistant', content: '(no reply)' },
      ],
    });
  });

  test.each([
    ['', '/chat/completions'],
    ['/v1/', '/v1/chat/completions'],
    ['/v1/chat/completions', '/v1/chat/completions'],
    ['/v1?api-version=2', '/v1/chat/completions?api-version=2'],
  ])('a base URL ending in %j posts to %s', async (path, url) => {
    await callWithResponse(formatReplyStream('a'), { baseUrl: endpoint.origin + path, apiKey: undefined });
    expect([endpoint.requests[0].url, endpoint.requests[0].headers.authorization]).toEqual([url, undefined]);
  });

  test('options join the body, and null removes a field', async () => {
    await callWithResponse(formatReplyStream('a'), {
      maxOutputTokens: 9,
      options: { temperature: 0, stream_options: null, stream: false },
    });
    const { messages: _, ...fields } = JSON.parse(endpoint.requests[0].body);
    expect(fields).toEqual({ model: 'm', stream: true, max_tokens: 9, temperature: 0 });
  });

  test('returns streamed reasoning details whole, and signatures with their calls', async () => {
    const formatDetail = (fields) =>
      formatDelta({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    const sealed = { type: 'reasoning.encrypted', data: 'xyz' };
    const extra = { google: { thought_signature: 'g' } };
    const stream = [
      formatDetail({ text: 'Look ', signature: '' }),
      formatDetail({ text: 'it up' }),
      formatDetail({ signature: 's' }),
      formatDelta({ reasoning_details: [sealed] }),
      formatCallFragment(0, 'a', 'find', '{}'),
      formatDelta({ tool_calls: [{ index: 1, ...createWireCall('b', 'find', '{}'), extra_content: extra }] }),
      formatFinish('tool_calls'),
    ];
    const model = endpoint.createModel([stream.join(''), formatReplyStream('a')]);
    const logged = JSON.parse(JSON.stringify(await callModel(model)));
    await callModel(model, { history: [{ role: 'assistant', ...logged }] });

    expect(JSON.parse(endpoint.requests[1].body).messages).toEqual([
      {
        role: 'assistant',
        content: null,
        tool_calls: [createWireCall('a', 'find', '{}'), { ...createWireCall('b', 'find', '{}'), extra_content: extra }],
        reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'Look it up', signature: 's' }, sealed],
      },
    ]);
  });

  test("a URL's credentials are sent as Basic", async () => {
    await callWithResponse(formatReplyStream('a'), {
      baseUrl: endpoint.origin.replace('//', '//me:p%40ss@'),
      apiKey: undefined,
    });
    expect(endpoint.requests[0].headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
  });
});

describe('the answer', () => {
  test('is the same wherever the bytes are split', async () => {
    const pieces = ['Grü', 'ße 😀', '日本\n'];
    const stream = `: ping\n\n${pieces.map((content) => formatDelta({ content })).join('')}${formatFinish()}${DONE}`;
    const property = fc.asyncProperty(
      fc.integer({ min: 1, max: 40 }),
      fc.constantFrom('\n', '\r\n'),
      async (size, eol) => {
        const bytes = Buffer.from(stream.replaceAll('\n', eol));
        const model = endpoint.createModel([
          (response) => {
            for (let offset = 0; offset < bytes.length; offset += size)
              response.write(bytes.subarray(offset, offset + size));
            response.end();
          },
        ]);
        const streamed = [];
        expect(await callModel(model, { onText: (text) => streamed.push(text) })).toEqual({
          text: pieces.join(''),
          toolCalls: [],
          finishReason: 'stop',
        });
        expect(streamed).toEqual(pieces);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 20, examples: [[1, '\r\n']] });
  });

  const hi = formatDelta({ content: 'hi' });
  test.each([
    ['null fields', formatDelta({ content: null, tool_calls: null }) + hi + formatFinish() + DONE],
    [
      'chunks with no choice',
      formatEvent({ choices: [] }) + hi + formatFinish() + formatEvent({ usage: {}, error: null }) + DONE,
    ],
    ['[DONE] with no finish reason', hi + DONE],
    [
      'content in parts',
      formatDelta({ content: [{ type: 'thinking' }, { type: 'text', text: 'hi' }] }) + formatFinish() + DONE,
    ],
    ['a refusal', formatDelta({ content: null, refusal: 'hi' }) + formatFinish() + DONE],
    ['a BOM', `\uFEFF${formatReplyStream('hi')}`],
    ['no [DONE]', hi + formatFinish()],
    ['an open connection after [DONE]', (response) => response.write(formatReplyStream('hi'))],
    ['a lost connection after the finish', (response) => response.write(hi + formatFinish(), () => response.destroy())],
    [
      'a wrong content type',
      (response) => response.setHeader('content-type', 'application/json').end(formatReplyStream('hi')),
    ],
  ])('survives %s', async (_, mockResponse) => {
    expect(await callWithResponse(mockResponse)).toEqual({ text: 'hi', toolCalls: [], finishReason: 'stop' });
  });

  test('may be empty', async () => {
    expect(await callWithResponse(formatFinish() + DONE)).toEqual({ text: '', toolCalls: [], finishReason: 'stop' });
  });

  const none = undefined;
  const createTwoCalls = (first = 'a', second = 'b') => [
    createCall(first, 'f', '{"n":1}'),
    createCall(second, 'f', '{"n":2}'),
  ];
  // prettier-ignore
  test.each([
    ['interleaved', [[0, 'a', 'f', '{"n"'], [1, 'b', 'f', '{"n"'], [0, none, none, ':1}'], [1, '', '', ':2}']], createTwoCalls()],
    ['no index', [[none, 'a', 'f', '{"n"'], [none, none, none, ':1}'], [null, 'b', 'f', '{"n":2}']], createTwoCalls()],
    ['no index, interleaved', [[none, 'a', 'f', ''], [none, 'b', 'f', '{"n":2}'], [none, 'a', none, '{"n":1}']], createTwoCalls()],
    ['one index for all', [[0, 'a', 'f', '{"n":1}'], [0, 'b', 'f', '{"n"'], [0, none, none, ':2}']], createTwoCalls()],
    ['repeated id and name', [[0, 'a', 'f', '{"n":'], [0, 'a', 'f', '{}}']], [createCall('a', 'f', '{"n":{}}')]],
    ['a new id on each fragment', [[0, 'a', 'f', '{'], [0, 'x', none, '}']], [createCall('a', 'f', '{}')]],
    ['duplicate ids', [[0, 'a', 'f', '{"n":1}'], [1, 'a', 'f', '{"n":2}']], createTwoCalls('a', GENERATED_ID)],
    ['no ids and no index', [[none, '', 'f', '{"n":1}'], [none, none, 'f', '{"n":2}']], createTwoCalls(GENERATED_ID, GENERATED_ID)],
    ['arguments as objects', [[0, 'a', 'f', { n: 1 }], [1, 'b', 'f', { n: 2 }]], createTwoCalls()],
    ['no arguments', [[0, 'a', 'f', null]], [createCall('a', 'f', '')]],
  ])('accumulates tool calls: %s', async (_, fragments, toolCalls) => {
    const stream = fragments.map((fields) => formatCallFragment(...fields)).join('') + formatFinish('tool_calls') + DONE;
    expect(await callWithResponse(stream)).toEqual({ text: '', toolCalls, finishReason: 'tool-calls' });
  });

  test.each([
    ['{"n":', '{"n":'],
    ['', '{'],
  ])('a call cut off at %j keeps arguments that cannot run', async (written, kept) => {
    const stream =
      formatCallFragment(0, 'a', 'f', '{}') + formatCallFragment(1, 'b', 'f', written) + formatFinish('length') + DONE;
    expect((await callWithResponse(stream)).toolCalls).toEqual([
      createCall('a', 'f', '{}'),
      createCall('b', 'f', kept),
    ]);
  });
});

describe('failures', () => {
  const createErrorBody = (details) => ({ error: { message: `Bad key ${API_KEY}`, ...details } });
  const respondWithStatus = (code, details, headers) => (response) =>
    response.writeHead(code, headers).end(JSON.stringify(createErrorBody(details)));
  const partialChunk = formatDelta({ content: 'half' });
  const tooLong = 'The conversation is too long for the model (HTTP 400). Send /new to start afresh.';
  const tooLarge = "The model's answer is longer than 1000000 characters.";
  const getFailure = (mockResponse, config) =>
    callWithResponse(mockResponse, config).catch((error) => [error.constructor, error.message]);

  test.each([
    ['429', respondWithStatus(429), 'The model is limiting the rate of requests (HTTP 429).'],
    ['408', respondWithStatus(408), 'The model is unavailable (HTTP 408).'],
    [
      'an endless 503',
      (response) => response.writeHead(503).write('x'.repeat(20_000)),
      'The model is unavailable (HTTP 503).',
    ],
    ['an end with no finish', partialChunk, "The model's answer broke off."],
    ['[DONE] with no content', DONE, "The model's answer broke off."],
    ['[DONE] inside a call', formatCallFragment(0, 'a', 'f', '{"n') + DONE, "The model's answer broke off."],
    ['a finish in error', partialChunk + formatFinish('error') + DONE, "The model's answer broke off."],
    [
      'a reset',
      (response) => response.write(partialChunk, () => response.destroy()),
      'The connection to the model failed (UND_ERR_SOCKET).',
    ],
    ['bad JSON', `data: {${API_KEY}\n\n`, "The model's answer could not be read."],
    ['a chunk of the wrong shape', formatDelta({ tool_calls: [null] }), "The model's answer could not be read."],
    [
      'an error in the stream',
      partialChunk + formatEvent(createErrorBody()) + formatFinish(),
      'The model reported an error while it answered.',
    ],
    ['a status in the stream', formatEvent(createErrorBody({ code: 502 })), 'The model is unavailable (HTTP 502).'],
  ])('%s is retryable', async (_, mockResponse, message) => {
    expect(await getFailure(mockResponse)).toEqual([RetryableModelError, message]);
  });

  test.each([
    ['before the headers', () => {}],
    ['in the stream', (response) => response.write(partialChunk)],
  ])('an idle timeout %s is retryable', async (_, mockResponse) => {
    expect(await getFailure(mockResponse, { idleTimeoutMs: 50 })).toEqual([
      RetryableModelError,
      'The model went silent.',
    ]);
  });

  test('a refused connection is retryable', async () => {
    const model = endpoint.createModel([]);
    endpoint.server.close();
    await expect(callModel(model)).rejects.toMatchObject({
      message: 'The connection to the model failed (ECONNREFUSED).',
      kind: 'outage',
      providerError: { code: 'ECONNREFUSED' },
    });
  });

  test.each([
    ['400', respondWithStatus(400), 'The model refused the request (HTTP 400).'],
    ['401', respondWithStatus(401), 'The model refused the API key (HTTP 401).'],
    ['404', respondWithStatus(404), 'No model has the configured base URL and name (HTTP 404).'],
    [
      'a redirect',
      respondWithStatus(307, {}, { location: '/v2' }),
      'No model has the configured base URL and name (HTTP 307).',
    ],
    [
      'no quota',
      respondWithStatus(429, { code: 'insufficient_quota' }),
      "The model's account is out of credit (HTTP 429).",
    ],
    ['a full context', respondWithStatus(400, { code: 'context_length_exceeded' }), tooLong],
    ['a full context, told in the stream', formatEvent(createErrorBody({ code: 'context_length_exceeded' })), tooLong],
    [
      'a content filter',
      partialChunk + formatFinish('content_filter') + DONE,
      "The model's content filter stopped the answer.",
    ],
    [
      'a web page',
      respondWithStatus(200, {}, { 'content-type': 'text/html' }),
      'The configured base URL did not answer with an event stream.',
    ],
    ['endless text', formatDelta({ content: 'x'.repeat(100_000) }).repeat(11), tooLarge],
    ['endless arguments', formatCallFragment(0, 'a', 'f', 'x'.repeat(100_000)).repeat(11), tooLarge],
    ['an endless line', `data: ${'x'.repeat(8_100_000)}`, tooLarge],
    [
      'endless calls',
      formatCallFragment(0, '', 'f', '{}').repeat(257),
      'The model asked for more than 256 tool calls at once.',
    ],
  ])('%s is not retryable', async (_, mockResponse, message) => {
    const errorClass = /too long for/.test(message)
      ? ContextOverflowError
      : /than/.test(message)
        ? InvalidModelResponseError
        : /filter|the request/.test(message)
          ? RejectedHistoryError
          : RunFailedError;
    expect(await getFailure(mockResponse)).toEqual([errorClass, expect.stringContaining(message)]);
  });

  test('Retry-After is read as seconds or a date', async () => {
    const getRetryAfterMs = (value) =>
      callWithResponse(respondWithStatus(429, {}, { 'retry-after': value })).catch((error) => error.retryAfterMs);
    expect([await getRetryAfterMs('2'), await getRetryAfterMs('0.5'), await getRetryAfterMs('soon')]).toEqual([
      2000, 500, 0,
    ]);

    const date = new Date('2100-01-01T00:00:00Z');
    const before = Date.now();
    const readAt = date.getTime() - (await getRetryAfterMs(date.toUTCString()));
    expect(readAt).toBeGreaterThanOrEqual(before);
    expect(readAt).toBeLessThanOrEqual(Date.now());
  });
});

describe('connections', () => {
  test.each([
    ['before the headers', ''],
    ['with two calls half streamed', formatCallFragment(0, 'a', 'f', '{') + formatCallFragment(1, 'b', 'f', '{')],
  ])('an abort %s closes the connection, and the next request works', async (_, written) => {
    const emitter = new EventEmitter();
    const model = endpoint.createModel([
      (response) =>
        written ? response.write(written, () => emitter.emit('open', response)) : emitter.emit('open', response),
      formatReplyStream('next'),
    ]);
    const controller = new AbortController();
    const outcome = callModel(model, { signal: controller.signal }).catch((reason) => reason);
    const [response] = await once(emitter, 'open');
    await nextTurn();
    controller.abort('stopped');
    await once(response, 'close');
    expect(await outcome).toBe('stopped');
    expect((await callModel(model)).text).toBe('next');
  });

  test('an abort while connecting, or before, sends nothing', async () => {
    const model = endpoint.createModel([formatReplyStream('only')]);
    const controller = new AbortController();
    const connecting = callModel(model, { signal: controller.signal });
    controller.abort('stopped');
    await expect(connecting).rejects.toBe('stopped');
    await expect(callModel(model, { signal: controller.signal })).rejects.toBe('stopped');
    expect([(await callModel(model)).text, endpoint.requests.length]).toEqual(['only', 1]);
  });

  test('an abort from the text sink ends the answer there', async () => {
    const controller = new AbortController();
    const streamed = [];
    const onText = (text) => (streamed.push(text), controller.abort('stopped'));
    const model = endpoint.createModel([
      formatDelta({ content: 'a' }) + formatReplyStream('b'),
      formatReplyStream('next'),
    ]);
    await expect(callModel(model, { signal: controller.signal, onText })).rejects.toBe('stopped');
    expect([streamed, (await callModel(model)).text]).toEqual([['a'], 'next']);
  });

  test('a server that closes each connection is no failure, and no listener is left', async () => {
    const respondAndClose = (response) => response.setHeader('connection', 'close').end(formatReplyStream('hi'));
    const model = endpoint.createModel([respondAndClose, respondAndClose, respondAndClose]);
    const { signal } = new AbortController();
    for (let turn = 0; turn < 3; turn++) expect((await callModel(model, { signal })).text).toBe('hi');
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('no stream waits for another', async () => {
    const pendingResponses = [];
    const holdResponse = (response) =>
      pendingResponses.push(response) === 300 &&
      pendingResponses.forEach((pending) => pending.end(formatReplyStream('hi')));
    const model = endpoint.createModel(Array(300).fill(holdResponse));
    const answers = await Promise.all(Array.from({ length: 300 }, () => callModel(model)));
    expect(answers).toEqual(Array(300).fill({ text: 'hi', toolCalls: [], finishReason: 'stop' }));
  });
});
