import { jest } from '@jest/globals';
import { getBackoffDelay, parseRetryAfter } from './backoff.js';

afterEach(() => jest.useRealTimers());

it('doubles the delay up to its maximum, however many failures there are', () => {
  const options = { initialDelayMs: 500, maxDelayMs: 3000 };
  expect([1, 2, 3, 4, 5000].map((count) => getBackoffDelay(count, options))).toEqual([500, 1000, 2000, 3000, 3000]);
});

it.each([
  ['2', 2000],
  ['0.0015', 2],
  ['-1', 0],
  ['Tue, 01 Jan 2030 00:00:30 GMT', 30_000],
  ['Mon, 31 Dec 2029 00:00:00 GMT', 0],
  ['soon', undefined],
  ['', undefined],
  [null, undefined],
])('parses Retry-After: %j', (header, expected) => {
  jest.useFakeTimers({ now: Date.parse('2030-01-01T00:00:00Z') });
  expect(parseRetryAfter(header)).toBe(expected);
});
