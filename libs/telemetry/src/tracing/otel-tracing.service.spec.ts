import { jest } from '@jest/globals';
import { configSchema } from '#libs/config';
import { OtelTracingService } from './otel-tracing.service.js';

const PARENT = `00-${'a'.repeat(32)}-${'b'.repeat(16)}`;

/** Unless `isStalled`, the exporter accepts each batch at once. */
function startTracing(env, { isStalled = false } = {}) {
  jest.replaceProperty(process, 'env', env);
  const batches = [];
  const exporter = {
    export(spans, onResult) {
      batches.push(spans);
      if (!isStalled) onResult({ code: 0 });
    },
    shutdown: async () => {},
  };
  const options = { exporter, config: configSchema.parse({}), role: 'api', version: '1.2.3' };
  const tracing = new OtelTracingService(options, undefined);
  const acceptMessage = (traceparent) => tracing.traceAcceptance('key', traceparent, async (id) => ({ id }));
  const acceptMessages = (count) => Promise.all(Array.from({ length: count }, () => acceptMessage()));
  return { tracing, batches, acceptMessage, acceptMessages, getBatchSizes: () => batches.map(({ length }) => length) };
}

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers().restoreAllMocks());

it.each([
  [undefined, undefined, [true, true, false]],
  ['unknown', undefined, [true, true, false]],
  ['always_on', undefined, [true, true, true]],
  ['always_off', undefined, [false, false, false]],
  ['parentbased_always_on', undefined, [true, true, false]],
  ['parentbased_always_off', undefined, [false, true, false]],
  ['traceidratio', '0', [false, false, false]],
  ['traceidratio', undefined, [true, true, true]],
  ['traceidratio', '-1', [true, true, true]],
  ['parentbased_traceidratio', '0', [false, true, false]],
  ['parentbased_traceidratio', '1', [true, true, false]],
])('sampler %s with argument %s samples no, a sampled and an unsampled parent as %j', async (name, ratio, expected) => {
  const { acceptMessage } = startTracing({ OTEL_TRACES_SAMPLER: name, OTEL_TRACES_SAMPLER_ARG: ratio });
  const messages = await Promise.all([undefined, `${PARENT}-01`, `${PARENT}-00`].map(acceptMessage));
  expect(messages.map(({ id: traceparent }) => parseInt(traceparent.slice(-2), 16) % 2 === 1)).toEqual(expected);
});

it.each([
  [{}, { 'service.name': 'steerq' }],
  [
    { OTEL_SERVICE_NAME: 'bot', OTEL_RESOURCE_ATTRIBUTES: 'team=orders' },
    { 'service.name': 'bot', team: 'orders' },
  ],
])('%j gives the resource attributes %j', async (env, expected) => {
  const { tracing, batches, acceptMessage } = startTracing(env);
  await acceptMessage();
  await tracing.flushAndStop();
  expect(batches[0][0].resource.attributes).toMatchObject({
    ...expected,
    'service.version': '1.2.3',
    'steerq.role': 'api',
  });
});

it('exports after OTEL_BSP_SCHEDULE_DELAY', async () => {
  const { acceptMessage, getBatchSizes } = startTracing({ OTEL_BSP_SCHEDULE_DELAY: '100' });
  await acceptMessage();
  await jest.advanceTimersByTimeAsync(99);
  expect(getBatchSizes()).toEqual([]);
  await jest.advanceTimersByTimeAsync(1);
  expect(getBatchSizes()).toEqual([1]);
});

it('exports as soon as OTEL_BSP_MAX_EXPORT_BATCH_SIZE spans have ended', async () => {
  const { acceptMessages, getBatchSizes } = startTracing({ OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '2' });
  await acceptMessages(3);
  await jest.advanceTimersByTimeAsync(0);
  expect(getBatchSizes()).toEqual([2]);
});

it('drops spans beyond OTEL_BSP_MAX_QUEUE_SIZE until an export reaches OTEL_BSP_EXPORT_TIMEOUT', async () => {
  const env = { OTEL_BSP_MAX_QUEUE_SIZE: '2', OTEL_BSP_EXPORT_TIMEOUT: '100', OTEL_BSP_SCHEDULE_DELAY: '1' };
  const { acceptMessages, getBatchSizes } = startTracing(env, { isStalled: true });
  await acceptMessages(10);
  await jest.advanceTimersByTimeAsync(99);
  expect(getBatchSizes()).toEqual([2]);
  await jest.advanceTimersByTimeAsync(1000);
  expect(getBatchSizes()).toEqual([2, 2]);
});
