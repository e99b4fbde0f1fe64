import { getRetryDelay, ModelCaller } from './model-caller.js';
import { MAX_RESPONSE_CHARS } from './models/response-limits.js';
import { createMockAdmission } from './models/testing/mock-admission.js';
import { formatFinish, formatReplyStream, MockEndpoint } from './models/testing/mock-endpoint.js';
import { NativeModel } from './runtimes/native/native-model.js';

const TIMEOUT_MS = 60_000;
const outage = { cause: 'outage', isResponding: false };

let cleanup;
beforeEach(() => (cleanup = new AsyncDisposableStack()));
afterEach(() => cleanup.disposeAsync());

const respondWithStatus = (status, headers, body) => (response) => response.writeHead(status, headers).end(body);
const toMockResponse = (response) =>
  typeof response === 'number'
    ? respondWithStatus(response)
    : /^\w+$/.test(response)
      ? formatReplyStream(response)
      : response;

/** Each list has a model's responses: a status, a reply's text, or a `MockResponse`. */
async function createCaller(
  responseLists,
  { denials, failedAttemptCount, retries, signal = new AbortController().signal } = {},
) {
  const endpoints = [];
  const targets = [];
  for (const [name, responses] of Object.entries(responseLists)) {
    endpoints.push(cleanup.adopt(await new MockEndpoint().start(), (endpoint) => endpoint.stop()));
    targets.push(new NativeModel(endpoints.at(-1).createModel(responses.map(toMockResponse)), { name }));
  }
  const admission = { ...createMockAdmission(denials), failedAttemptCount };
  const caller = new ModelCaller({ admission, signal }, targets, { retries, retryTimeoutMs: TIMEOUT_MS });
  const request = { history: [{ role: 'user', text: 'hi' }], tools: [], signal, onText() {} };
  const sendRequest = async ({ client }) => (await client.generateMessage(request)).text;
  return {
    callModel: () => caller.callModel(async () => ({ estimateTokens: () => 1, sendRequest })),
    getRequestCounts: () => endpoints.map(({ requests }) => requests.length),
    outcomes: admission.outcomes,
  };
}

test('delays the run after two quick retries, and after one attempt once it has been delayed', async () => {
  const fresh = await createCaller({ primary: [503, 503, 503, 'unasked'] });
  const resumed = await createCaller({ primary: [429, 'unasked'] }, { failedAttemptCount: 3 });

  await expect(fresh.callModel()).rejects.toMatchObject({
    request: { reason: 'model-unavailable', attemptCount: 3, timeoutMs: TIMEOUT_MS },
  });
  await expect(resumed.callModel()).rejects.toMatchObject({ request: { reason: 'rate-limit', attemptCount: 4 } });
});

test('waits for a long Retry-After in the log', async () => {
  const { callModel } = await createCaller({ primary: [respondWithStatus(429, { 'retry-after': '3600' })] });

  await expect(callModel()).rejects.toMatchObject({ request: { retryAfterMs: 3_600_000, attemptCount: 1 } });
});

test.each([
  [500, undefined, 2, 'model-unavailable', 'The model is unavailable (HTTP 500). Gave up after 2 attempts.'],
  [503, 1, 1, 'model-unavailable', 'The model is unavailable (HTTP 503). Gave up after 2 attempts.'],
  [401, undefined, 1, 'model-auth', 'The model refused the API key (HTTP 401).'],
])(
  'with one retry, HTTP %i after %s delayed attempts fails the run',
  async (status, failedAttemptCount, requestCount, code, text) => {
    const { callModel, getRequestCounts } = await createCaller(
      { primary: [status, status, status] },
      { retries: 1, failedAttemptCount },
    );

    await expect(callModel()).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
    expect(getRequestCounts()).toEqual([requestCount]);
  },
);

test('an abort ends the wait for a retry', async () => {
  const controller = new AbortController();
  const { callModel, outcomes, getRequestCounts } = await createCaller(
    { primary: [503] },
    { signal: controller.signal },
  );
  outcomes.push = () => setImmediate(() => controller.abort('stopped'));

  await expect(callModel()).rejects.toMatchObject({ name: 'AbortError', cause: 'stopped' });
  expect(getRequestCounts()).toEqual([1]);
});

test.each([502, 503, 504])(
  'HTTP %i is never a rejection, because overload can spare short requests',
  async (status) => {
    const { callModel, outcomes } = await createCaller({ primary: [status, 'ready'] }, { failedAttemptCount: 100 });

    await expect(callModel()).rejects.toMatchObject({ request: { reason: 'model-unavailable' } });
    expect(outcomes).toEqual(['primary: outage']);
  },
);

describe('an HTTP 500', () => {
  test('is an outage if a request without the history gets one too', async () => {
    const { callModel, outcomes } = await createCaller({ primary: [500, 500, 500, 500] });

    await expect(callModel()).rejects.toMatchObject({ request: { reason: 'model-unavailable' } });
    expect(outcomes).toEqual(['primary: outage']);
  });

  test('is a rejection if only this history gets it, and never counts towards the breaker', async () => {
    const { callModel, outcomes } = await createCaller({
      primary: [500, 500, 500, 'ready', 500, 'ready', 500, 'ready'],
    });

    await expect(callModel()).rejects.toMatchObject({ code: 'model-refused' });
    expect(new Set(outcomes)).toEqual(new Set(['primary: success']));
  });
});

test.each([
  [outage, 'model-unavailable', TIMEOUT_MS],
  [{ cause: 'learned-limit', isResponding: false }, 'rate-limit', TIMEOUT_MS],
  [{ cause: 'learned-limit', isResponding: true }, 'rate-limit', undefined],
  [{ cause: 'configured-limit', isResponding: false }, 'rate-limit', undefined],
])('the denial %j queues the run without a request', async (denial, reason, timeoutMs) => {
  const { callModel, getRequestCounts } = await createCaller(
    { primary: ['unasked'] },
    { denials: { primary: denial } },
  );

  expect((await callModel().catch((error) => error)).request).toEqual({
    reason,
    isQueued: true,
    attemptCount: 0,
    timeoutMs,
  });
  expect(getRequestCounts()).toEqual([0]);
});

test('a wait for a turn has a timeout if an attempt has just failed', async () => {
  const denials = {};
  const { callModel, outcomes } = await createCaller({ primary: [503] }, { denials });
  outcomes.push = () => (denials.primary = { cause: 'configured-limit' });

  await expect(callModel()).rejects.toMatchObject({ request: { isQueued: true, timeoutMs: TIMEOUT_MS } });
});

describe('the fallback', () => {
  describe.each([
    ['context-overflow', 413],
    ['model-refused', formatReplyStream('x'.repeat(MAX_RESPONSE_CHARS + 1))],
  ])('that exceeds a size limit with %s', (code, response) => {
    test.each([
      ['an error', [503], undefined, { request: { reason: 'model-unavailable' } }],
      ['a denial', [], { primary: outage }, { request: { isQueued: true } }],
      ['a refused key', [401], undefined, { code }],
    ])('fails the call only if the primary cannot recover from %s', async (_, primary, denials, expected) => {
      const { callModel } = await createCaller({ primary, fallback: [response] }, { denials, failedAttemptCount: 1 });

      await expect(callModel()).rejects.toMatchObject(expected);
    });
  });

  test('answers at once after an outage, and goes first in that run until it fails itself', async () => {
    const { callModel } = await createCaller({ primary: ['a', 503, 'd'], fallback: ['b', 'c', 503] });

    expect([await callModel(), await callModel(), await callModel(), await callModel()]).toEqual(['a', 'b', 'c', 'd']);
  });

  test('answers while the breaker is open, but not while a configured limit is reached', async () => {
    const responses = { primary: ['unasked'], fallback: ['a'] };
    const open = await createCaller(responses, { denials: { primary: outage } });
    const limited = await createCaller(responses, { denials: { primary: { cause: 'configured-limit' } } });

    expect(await open.callModel()).toBe('a');
    await expect(limited.callModel()).rejects.toMatchObject({ request: { isQueued: true } });
  });

  test('does not go first after a refused request', async () => {
    const { callModel } = await createCaller({ primary: [401, 'b'], fallback: ['a'] });

    expect([await callModel(), await callModel()]).toEqual(['a', 'b']);
  });

  test.each([
    ['context-overflow', respondWithStatus(400, {}, 'context_length_exceeded')],
    ['content-filter', formatFinish('content_filter')],
  ])('is not asked after a %s', async (code, response) => {
    const { callModel, getRequestCounts } = await createCaller({ primary: [response], fallback: ['unasked'] });

    await expect(callModel()).rejects.toMatchObject({ code });
    expect(getRequestCounts()).toEqual([1, 0]);
  });

  test.each([
    [503, 401, { request: { reason: 'model-unavailable' } }],
    [401, 503, { request: { reason: 'model-unavailable' } }],
    [401, 401, { code: 'model-auth' }],
  ])('a %i and a %i delay the run only if one of them is transient', async (first, second, expected) => {
    const { callModel } = await createCaller({ primary: [first], fallback: [second] }, { failedAttemptCount: 1 });

    await expect(callModel()).rejects.toMatchObject(expected);
  });
});

test.each([
  [1, 0, 250, 500],
  [3, 0, 500, 1000],
  [1, 2000, 2000, 2250],
])('after attempt %d with Retry-After %d ms, the wait is %d to %d ms', (attempt, retryAfterMs, minMs, maxMs) => {
  expect(getRetryDelay(attempt, retryAfterMs)).toBeGreaterThanOrEqual(minMs);
  expect(getRetryDelay(attempt, retryAfterMs)).toBeLessThanOrEqual(maxMs);
});
