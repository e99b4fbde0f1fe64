import { setImmediate } from 'node:timers/promises';
import { runPeriodically, sleepUnlessAborted, waitAtMost } from './timers.js';

it('never overlaps runs of a periodic task, and stops when its signal aborts', async () => {
  const controller = new AbortController();
  const steps = [];
  await runPeriodically(0, controller.signal, async () => {
    steps.push('start');
    await sleepUnlessAborted(5, controller.signal);
    if (steps.push('end') === 6) controller.abort();
  });
  expect(steps).toEqual(['start', 'end', 'start', 'end', 'start', 'end']);
});

it('ends a sleep when its signal aborts', async () => {
  const controller = new AbortController();
  const result = sleepUnlessAborted(3_600_000, controller.signal);
  await setImmediate();
  controller.abort();
  expect(await result).toBe(false);
});

it('waits for a promise or its timeout, whichever is first', async () => {
  expect(await waitAtMost(3_600_000, Promise.resolve('result'))).toBe('result');
  expect(await waitAtMost(1, new Promise(() => {}))).toBeUndefined();
});
