import { FailureDetector } from './failure-detector.js';

let detector;
beforeEach(() => (detector = new FailureDetector()));

const recordErrors = (sessionKeys, now, pendingCount = 1) =>
  sessionKeys.map((key) => detector.recordError(key, pendingCount, now)).at(-1);

test("two sessions' errors are never an outage, and three are once they have lasted a second", () => {
  expect([recordErrors(['a', 'b', 'a', 'b'], 0), recordErrors(['a', 'b'], 5000), recordErrors(['c'], 5000)]).toEqual([
    false,
    false,
    true,
  ]);
});

test('errors are no outage while other requests succeed or outnumber them', () => {
  expect([recordErrors(['a', 'b', 'c'], 0), recordErrors(['d'], 1000, 100)]).toEqual([false, false]);
  detector.recordSuccess('e');
  expect(recordErrors(['a', 'b', 'c'], 2000)).toBe(false);
});

test('a rate limit takes three sessions that are all still refused', () => {
  for (const key of ['a', 'b']) detector.recordRefusal(key, 0);
  detector.recordSuccess('a');

  expect([detector.recordRefusal('c', 1), detector.recordRefusal('d', 2), detector.recordRefusal('e', 20_000)]).toEqual(
    [false, true, false],
  );
});
