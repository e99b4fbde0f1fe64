import { parseDurationMs } from './parse-duration.js';

it.each([
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  [' 1.5 Hours ', 5_400_000],
  ['1 day, 10 min', 87_000_000],
])('parses "%s"', (text, expectedMs) => expect(parseDurationMs(text)).toBe(expectedMs));

it.each(['', '60', '1h30', '-1h', '0s', '1 month'])('rejects "%s"', (text) =>
  expect(() => parseDurationMs(text)).toThrow('Use a duration with a unit'),
);
