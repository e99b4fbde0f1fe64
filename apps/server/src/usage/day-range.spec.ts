import { DAY_MS } from '#libs/session';
import { parseDayRange } from './day-range.js';

const NOW = Date.parse('2030-03-15T23:59:59Z');

test.each([
  [undefined, undefined, '2030-03-01', '2030-03-15'],
  ['', ' ', '2030-03-01', '2030-03-15'],
  [' 2030-2-3 ', undefined, '2030-02-03', '2030-03-15'],
  [undefined, '2028-02-29', '2028-02-01', '2028-02-29'],
  ['2028-01-01', '2028-12-31', '2028-01-01', '2028-12-31'],
])('from %j and to %j are %s to %s', (from, to, expectedFrom, expectedTo) => {
  expect(parseDayRange(from, to, NOW)).toEqual({
    fromDay: Date.parse(expectedFrom) / DAY_MS,
    toDay: Date.parse(expectedTo) / DAY_MS,
  });
});

test.each([
  ['2030-02-30', undefined, 'from must be a date as YYYY-MM-DD.'],
  [undefined, '2030-13-01', 'to must be a date as YYYY-MM-DD.'],
  ['yesterday', undefined, 'from must be a date as YYYY-MM-DD.'],
  ['2030-03-16', undefined, 'from must not be after to'],
  ['2028-01-01', '2029-01-01', 'from and to span 367 days; the limit is 366.'],
])('from %j and to %j are rejected', (from, to, expectedMessage) => {
  expect(() => parseDayRange(from, to, NOW)).toThrow(expectedMessage);
});
