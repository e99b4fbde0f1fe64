import { RunFailedError } from '../runtime.js';
import { ContextOverflowError, RejectedHistoryError, RetryableModelError } from './model.js';
import {
  API_KEY,
  DONE,
  MockEndpoint,
  callModel,
  formatDelta,
  formatEvent,
  formatFinish,
  formatReplyStream,
} from './testing/mock-endpoint.js';

let endpoint;
beforeEach(async () => (endpoint = await new MockEndpoint().start()));
afterEach(() => endpoint.stop());

const respondWithError = (status, error, headers?) => (response) =>
  response
    .writeHead(status, headers)
    .end(JSON.stringify({ error: typeof error === 'string' ? { message: error } : error }));
const getError = async (mockResponse, config?, request?) =>
  callModel(await endpoint.loadModel([mockResponse], config), request).catch((error) => error);

// prettier-ignore
test.each([
  ['message-order', 400, { type: 'invalid_request_message_order', code: '3230', message: "Unexpected role 'user' after role 'tool'" }],
  ['message-order', 400, 'Conversation roles must alternate user/assistant/user/assistant/...'],
  ['message-order', 500, { code: 500, type: 'server_error', message: 'Jinja Exception: Conversation roles must alternate' }],
  ['stale-reasoning', 400, 'messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.'],
  ['stale-reasoning', 400, { code: 'invalid_encrypted_content' }],
  ['content-filter', 400, { code: 'data_inspection_failed', message: 'InternalError.Algo.DataInspectionFailed' }],
  ['content-filter', 400, { code: 'content_filter', param: 'prompt' }],
  ['content-filter', 403, { code: 403, metadata: { reasons: ['violence'], flagged_input: 'insufficient_quota' } }],
  [undefined, 400, 'Something that nobody listed'],
  [undefined, 400, { param: 'messages[2].name', message: "Unknown parameter: 'messages[2].name'." }],
  [undefined, 422, { detail: [{ loc: ['body', 'messages', 2], input: 'What is your context window?' }] }],
  [undefined, 404, 'No endpoints found that support image input'],
])('the history is rejected, with the cause %s, by HTTP %i %j', async (rejectionCause, status, body) => {
  const error = await getError(respondWithError(status, body));

  const code = rejectionCause === 'content-filter' ? 'content-filter' : 'model-refused';
  expect([error.constructor, error.rejectionCause, error.code]).toEqual([RejectedHistoryError, rejectionCause, code]);
});

// prettier-ignore
test.each([
  [400, { code: 'invalid_parameter_error', message: 'Range of input length should be [1, 8192]' }],
  [400, 'Your request exceeded model token limit: 8192 (requested: 10100)'],
  [400, 'Input is too long for requested model.'],
  [400, { code: '1261', message: 'Prompt 超长' }],
  [429, { code: 'rate_limit_exceeded', message: 'Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.' }],
])('HTTP %i %j is a context overflow', async (status, body) => {
  expect(await getError(respondWithError(status, body))).toBeInstanceOf(ContextOverflowError);
});

// prettier-ignore
test.each([
  [400, { param: 'temperature', code: 'unsupported_value' }],
  [400, { param: 'tools[0].function.name', message: 'Too long.' }],
  [400, 'max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens'],
  [400, 'tools.0.custom.input_schema: JSON schema is invalid'],
  [400, 'Unrecognized request argument supplied: colour'],
  [422, { detail: [{ type: 'extra_forbidden', loc: ['body', 'stream_options'] }] }],
  [404, 'Not found'],
])('HTTP %i %j is no rejection of the history', async (status, body) => {
  const error = await getError(respondWithError(status, body));

  expect([error.constructor, error.code]).toEqual([RunFailedError, 'model-refused']);
  expect(error.message).toContain('Ask the operator');
});

const HALF = formatDelta({ content: 'Half a' });
// prettier-ignore
test.each([
  ['tool_use_failed', 'response', respondWithError(400, { code: 'tool_use_failed', failed_generation: 'insufficient_quota' })],
  ['tool_use_failed in a stream', 'response', formatEvent({ error: { type: 'invalid_request_error', code: 'tool_use_failed' } })],
  ['insufficient_system_resource', 'outage', HALF + formatFinish('insufficient_system_resource') + DONE],
  ['aborted', 'outage', HALF + formatFinish('aborted') + DONE],
  ['MALFORMED_FUNCTION_CALL', 'response', formatFinish('function_call_filter: MALFORMED_FUNCTION_CALL') + DONE],
  ['a native finish reason', 'response', formatEvent({ choices: [{ finish_reason: 'stop', native_finish_reason: 'MALFORMED_FUNCTION_CALL' }] })],
  ['a 429 in a stream', 'rate-limit', HALF + formatEvent({ error: { code: 429 } })],
  ["a 429 in a stream's choice", 'rate-limit', formatEvent({ choices: [{ error: { code: 429 }, finish_reason: 'error' }] })],
  ['a rate limit in a stream', 'rate-limit', formatEvent({ error: { type: 'rate_limit_error' } })],
  ['an overload in a stream', 'outage', formatEvent({ error: { type: 'server_error', code: 'server_is_overloaded' } })],
])('%s is transient, of the kind %s', async (_, kind, mockResponse) => {
  const error = await getError(mockResponse);

  expect([error.constructor, error.kind]).toEqual([RetryableModelError, kind]);
});

describe.each(['openai-compatible', 'anthropic', 'openai', 'google'])('%s', (provider) => {
  test("an error has the provider's fields", async () => {
    const fields = { type: 'invalid_request_error', code: 'invalid_value', param: 'messages[3].role' };
    const error = await getError(respondWithError(400, { ...fields, message: 'Private' }), { provider });

    expect(error.providerError).toEqual({ status: 400, ...fields });
  });

  test('used-up quota is reported', async () => {
    const durations = [];
    const headers = { 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '6s' };
    const request = { onQuotaExhausted: (durationMs) => durations.push(durationMs) };
    const error = await getError(respondWithError(429, 'Slow down', headers), { provider }, request);

    expect([durations, error.retryAfterMs]).toEqual([[6000], 6000]);
  });
});

test.each([API_KEY, 'gsk_4fT9xQ2b', 'my_own_key', 'what the user wrote', 'a_'.repeat(50) + 'a', { nested: 1 }])(
  'the error field %j is omitted',
  async (value) => {
    const body = { type: value, code: value, param: value };
    const error = await getError(respondWithError(400, body), { apiKey: 'my_own_key' });

    expect(error.providerError).toEqual({ status: 400 });
  },
);

// prettier-ignore
test.each([
  [{}, { details: [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '37.5s' }] }, 37_500],
  [{ 'retry-after-ms': '250', 'retry-after': '1' }, {}, 250],
  [{ 'retry-after': '2', 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '59s' }, {}, 2000],
  [{ 'x-ratelimit-remaining-tokens': '12', 'x-ratelimit-reset-tokens': '9s', 'x-ratelimit-reset-requests': '3h' }, {}, 9000],
])('a 429 with %j and %j asks for a wait of %i ms', async (headers, body, expectedMs) => {
  expect((await getError(respondWithError(429, body, headers))).retryAfterMs).toBe(expectedMs);
});

describe('the quota in the headers of a success', () => {
  async function getReportedDurations(headers) {
    const durations = [];
    const model = endpoint.createModel([(response) => response.writeHead(200, headers).end(formatReplyStream('hi'))]);
    await callModel(model, { onQuotaExhausted: (durationMs) => durations.push(durationMs) });
    return durations;
  }

  test.each([
    [{ 'x-ratelimit-remaining-requests': '0', 'x-ratelimit-reset-requests': '2m59.5s' }, [179_500]],
    [{ 'x-ratelimit-remaining-requests': '0', 'x-ratelimit-reset-requests': '20ms' }, [20]],
    [{ 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '8' }, [8000]],
    [{ 'x-ratelimit-remaining-tokens': '0' }, [1000]],
    [{ 'x-ratelimit-remaining-tokens': '-1', 'x-ratelimit-reset-tokens': '8' }, []],
    [{ 'x-ratelimit-remaining-requests': '1', 'x-ratelimit-reset-requests': '8s' }, []],
  ])('%j reports %j', async (headers, expected) => {
    expect(await getReportedDurations(headers)).toEqual(expected);
  });

  const resetDate = new Date('2100-01-01T00:00:00Z');
  test.each([
    {
      'anthropic-ratelimit-input-tokens-remaining': '0',
      'anthropic-ratelimit-input-tokens-reset': resetDate.toISOString(),
    },
    { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(resetDate.getTime()) },
  ])('%j reports the time until the reset', async (headers) => {
    const before = Date.now();
    const readAt = resetDate.getTime() - (await getReportedDurations(headers))[0];

    expect(readAt).toBeGreaterThanOrEqual(before);
    expect(readAt).toBeLessThanOrEqual(Date.now());
  });
});
