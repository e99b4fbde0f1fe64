import { DeliveryError } from '../errors.js';
import { getRetryDelayMs } from './retry-delay.js';

test.each([
  [1, undefined, 500],
  [3, undefined, 2000],
  [2000, undefined, 60_000],
  [3, 0, 2000],
  [9, 1500, 1500],
  [1, 86_400_000, 3_600_000],
])('after %i failures with retryAfterMs %s, the delay is %i ms', (failureCount, retryAfterMs, expected) => {
  expect(getRetryDelayMs(failureCount, new DeliveryError('Rejected.', { retryAfterMs }), () => 0)).toBe(expected);
});

test('any other error gets the exponential delay', () => {
  expect(getRetryDelayMs(2, new Error('Unexpected.'), () => 0)).toBe(1000);
});

test('jitter shortens a backoff by up to a quarter, and never a Retry-After', () => {
  expect(getRetryDelayMs(2, new DeliveryError('Rejected.'), () => 1)).toBe(750);
  expect(getRetryDelayMs(2, new DeliveryError('Rejected.', { retryAfterMs: 1500 }), () => 1)).toBe(1500);
});
