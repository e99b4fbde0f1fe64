import { findCronProblem, getNextOccurrence, parseTimeZone } from './cron.js';

function listOccurrences(cron, timeZone, after, count) {
  let ms = Date.parse(after);
  return Array.from({ length: count }, () => {
    ms = getNextOccurrence({ cron, timeZone }, ms);
    return new Date(ms).toISOString().slice(5, 16);
  });
}

// In Berlin, 02:00 to 03:00 is skipped on 28 March 2027, and repeated on 31 October.
test.each([
  ['0 9 * * FRI', '2027-01-07T12:00Z', ['01-08T08:00', '01-15T08:00']],
  ['30 2 * * *', '2027-03-26T12:00Z', ['03-27T01:30', '03-28T01:30', '03-29T00:30']],
  ['15,45 2 * * *', '2027-03-27T12:00Z', ['03-28T01:15', '03-28T01:45', '03-29T00:15']],
  ['30 2 * * *', '2027-10-29T12:00Z', ['10-30T00:30', '10-31T00:30', '11-01T01:30']],
  ['30 2 * * *', '2027-10-31T01:10Z', ['11-01T01:30']],
  ['0 * * * *', '2027-03-27T23:30Z', ['03-28T00:00', '03-28T01:00', '03-28T02:00']],
  ['*/30 * * * *', '2027-10-31T00:00Z', ['10-31T00:30', '10-31T01:00', '10-31T01:30', '10-31T02:00']],
  ['0 * 1 7 *', '2027-01-07T12:00Z', ['06-30T22:00', '06-30T23:00']],
  ['@daily', '2027-01-07T12:00Z', ['01-07T23:00']],
])('%s in Berlin after %s', (cron, after, expected) => {
  expect(listOccurrences(cron, 'Europe/Berlin', after, expected.length)).toEqual(expected);
});

test.each(['', '9', '* * * *', '61 * * * *', '0 0 30 2 *', '@often', 'every day at 9 am'])('rejects %j', (cron) => {
  expect(findCronProblem(cron)).toEqual(expect.any(String));
});

test.each(['*/5 * * * * *', '0 9 * * mon-fri', '0 0 29 2 *', '0 0 L * *'])('accepts %j', (cron) => {
  expect(findCronProblem(cron)).toBeUndefined();
});

test('a time zone ignores letter case and spaces', () => {
  expect([' europe/berlin ', 'utc', 'Mars/Olympus'].map(parseTimeZone)).toEqual(['Europe/Berlin', 'UTC', undefined]);
});
