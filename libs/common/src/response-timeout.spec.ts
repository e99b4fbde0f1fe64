import { jest } from '@jest/globals';
import { eventLoopMonitor } from './event-loop-monitor.js';
import { ResponseTimeout } from './response-timeout.js';

const HEARTBEAT_INTERVAL_MS = 10;

beforeEach(() => jest.useFakeTimers({ doNotFake: ['performance'] }));
afterEach(() => jest.useRealTimers());

it.each([
  [0, 100],
  [520, 600],
  [5000, 1100],
])('after a block of %i ms, a timeout of 100 ms expires at %i ms', (blockMs, expectedMs) => {
  let now = 0;
  using _clock = jest.spyOn(performance, 'now').mockImplementation(() => now);
  using _heartbeat = eventLoopMonitor.startHeartbeat(HEARTBEAT_INTERVAL_MS, 1000, () => {});
  const onTimeout = jest.fn();
  using _timeout = new ResponseTimeout(100, onTimeout);

  now += blockMs;
  jest.advanceTimersByTime(expectedMs - 1);
  expect(onTimeout).not.toHaveBeenCalled();
  jest.advanceTimersByTime(1);
  expect(onTimeout).toHaveBeenCalledTimes(1);
});
