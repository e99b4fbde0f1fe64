import { jest } from '@jest/globals';
import { RunTimeout } from './run-timeout.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

it('is paused during overlapping waits, and then runs for the remaining time', async () => {
  const onTimeout = jest.fn();
  const timeout = new RunTimeout(1000, onTimeout);
  const pauseTimeout = (ms) => timeout.pauseDuring(new Promise((resolve) => setTimeout(resolve, ms)));
  timeout.restartTimer();
  await jest.advanceTimersByTimeAsync(400);
  const waits = Promise.all([pauseTimeout(5000), pauseTimeout(9000)]);
  await jest.advanceTimersByTimeAsync(9599);
  await waits;
  expect(onTimeout).toHaveBeenCalledTimes(0);
  await jest.advanceTimersByTimeAsync(1);
  expect(onTimeout).toHaveBeenCalledTimes(1);
});
