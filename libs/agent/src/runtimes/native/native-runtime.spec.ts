import {
  formatDelta,
  DONE,
  MockEndpoint,
  formatFinish,
  formatReplyStream,
} from '../../models/testing/mock-endpoint.js';
import { createMockAdmission } from '../../models/testing/mock-admission.js';
import { NativeModel } from './native-model.js';
import { NativeRuntime } from './native-runtime.js';

let endpoint;
beforeEach(async () => (endpoint = await new MockEndpoint().start()));
afterEach(() => endpoint.stop());

const respondWithStatus = (code, headers) => (response) => response.writeHead(code, headers).end();

const createRuntime = (mockResponses, settings) =>
  new NativeRuntime([new NativeModel(endpoint.createModel(mockResponses), { name: 'm' })], {
    retryTimeoutMs: 1000,
    ...settings,
  });

/** A run that records each step, and continues while the model calls tools. */
function createRecordingRun(signal = new AbortController().signal) {
  const history = [{ role: 'user', text: 'hi' }];
  const steps = [];
  return {
    recordedSteps: steps,
    signal,
    tools: [],
    admission: createMockAdmission(),
    history: { getEntries: async () => (steps.push('history'), history) },
    steps: {
      openTextStream: () => (steps.push('stream'), (text) => steps.push(text)),
      recordMessage(message) {
        steps.push(message);
        history.push({ role: 'assistant', ...message });
      },
      async executeToolCalls(calls) {
        for (const { id } of calls) history.push({ role: 'tool', callId: id, result: { text: 'found' } });
      },
      completeTurn: async () => history.at(-1).role === 'tool',
    },
  };
}

test('takes turns until the run ends', async () => {
  const toolCallChunk = formatDelta({ tool_calls: [{ index: 0, id: 'a', function: { name: 'f', arguments: '{}' } }] });
  const run = createRecordingRun();
  await createRuntime([toolCallChunk + formatFinish('tool_calls') + DONE, formatReplyStream('done')], {
    instructions: 'Be brief.',
  }).executeRun(run);

  const toolCalls = [{ id: 'a', name: 'f', arguments: '{}' }];
  expect(run.recordedSteps).toEqual([
    'history',
    'stream',
    { text: '', toolCalls, model: 'm', finishReason: 'tool-calls' },
    'history',
    'stream',
    'done',
    { text: 'done', toolCalls: [], model: 'm', finishReason: 'stop' },
  ]);
  expect(JSON.parse(endpoint.requests[1].body).messages.map(({ content }) => content)).toEqual([
    'Be brief.',
    'hi',
    null,
    'found',
  ]);
});

test('an incomplete response is retried as a new attempt, and its partial text is never recorded', async () => {
  const run = createRecordingRun();
  await createRuntime([formatDelta({ content: 'half' }), formatReplyStream('whole')]).executeRun(run);
  expect(run.recordedSteps).toEqual([
    'history',
    'stream',
    'half',
    'history',
    'stream',
    'whole',
    { text: 'whole', toolCalls: [], model: 'm', finishReason: 'stop' },
  ]);
  expect(endpoint.requests[1].body).toBe(endpoint.requests[0].body);
});

test('a retry never comes before Retry-After', async () => {
  let allowedAt;
  const respondWithRateLimit = (response) => (
    (allowedAt = Date.now() + 1000),
    respondWithStatus(429, { 'retry-after': '1' })(response)
  );
  const respondAfterDeadline = (response) =>
    Date.now() < allowedAt ? respondWithStatus(400)(response) : response.end(formatReplyStream('ok'));
  const run = createRecordingRun();
  await createRuntime([respondWithRateLimit, respondAfterDeadline]).executeRun(run);
  expect(run.recordedSteps.at(-1)).toEqual({ text: 'ok', toolCalls: [], model: 'm', finishReason: 'stop' });
});
