import { jest } from '@jest/globals';
import { OPERATOR } from './caller.js';
import {
  CHECK_DELAY_MS,
  GuessLimiter,
  MAX_GUESSES_PER_WINDOW,
  MAX_PENDING_CHECKS,
  MAX_TRACKED_ADDRESSES,
} from './guess-limiter.js';

const ADDRESS = '192.0.2.1';
let limiter: GuessLimiter;

beforeEach(() => {
  jest.useFakeTimers();
  limiter = new GuessLimiter();
});
afterEach(() => jest.useRealTimers());

function createSocket(remoteAddress = ADDRESS) {
  const socket = { remoteAddress, destroyed: false, destroy: () => (socket.destroyed = true) };
  return socket;
}

/** Pipelines a check for each of `results`. Resolves to each one's status and the time at which it was known. */
async function runChecks(socket: object, ...results: unknown[]): Promise<[number, number][]> {
  const startedAt = Date.now();
  const outcomes = results.map(async (result): Promise<[number, number]> => {
    const status = await limiter
      .checkCredential(socket, async () => result)
      .then(
        (caller) => (caller ? 200 : 401),
        () => 429,
      );
    return [status, Date.now() - startedAt];
  });
  await jest.runAllTimersAsync();
  return Promise.all(outcomes);
}

const repeatResult = (result: string, count: number): string[] => Array.from({ length: count }, () => result);
const reachLimit = (address = ADDRESS) =>
  runChecks(createSocket(address), ...repeatResult('wrong', MAX_GUESSES_PER_WINDOW));

it('delays and rejects the guesses past the limit one at a time, even within one pipelined burst', async () => {
  const outcomes = await runChecks(createSocket(), ...repeatResult('wrong', MAX_GUESSES_PER_WINDOW + 2));
  expect(outcomes.slice(-3)).toEqual([
    [401, 0],
    [429, CHECK_DELAY_MS],
    [429, 2 * CHECK_DELAY_MS],
  ]);
});

it('delays a valid credential as long as a wrong one, but only once on a connection', async () => {
  await reachLimit();
  expect(await runChecks(createSocket(), OPERATOR, OPERATOR)).toEqual([
    [200, CHECK_DELAY_MS],
    [200, CHECK_DELAY_MS],
  ]);
});

it('does not delay a connection that authenticated earlier, until it sends a wrong credential', async () => {
  const socket = createSocket();
  await runChecks(socket, OPERATOR);
  await reachLimit();
  expect(await runChecks(socket, OPERATOR, 'wrong', 'wrong')).toEqual([
    [200, 0],
    [429, 0],
    [429, CHECK_DELAY_MS],
  ]);
});

it('neither counts nor rate-limits an expired credential', async () => {
  const outcomes = await runChecks(createSocket(), ...repeatResult('expired', MAX_GUESSES_PER_WINDOW), 'wrong');
  expect(outcomes.at(-1)).toEqual([401, 0]);
  await reachLimit();
  expect(await runChecks(createSocket(), 'expired')).toEqual([[401, CHECK_DELAY_MS]]);
});

it('lifts the limit after a minute', async () => {
  await reachLimit();
  jest.advanceTimersByTime(60_000);
  expect(await runChecks(createSocket(), 'wrong')).toEqual([[401, 0]]);
});

it.each([
  ['192.0.2.1', '192.0.2.2', 401],
  ['192.0.2.1', '::ffff:192.0.2.1', 429],
  ['::ffff:192.0.2.1', '::ffff:192.0.2.2', 401],
  ['2001:db8::1', '2001:db8:0:0:ffff::2', 429],
  ['2001:db8::1', '2001:db8:0:1::1', 401],
  ['fe80::1%br-0', 'fe80::2%br-0', 429],
])('after guesses from %s, answers one from %s with %i', async (limitedAddress, address, expectedStatus) => {
  await reachLimit(limitedAddress);
  expect((await runChecks(createSocket(address), 'wrong'))[0][0]).toBe(expectedStatus);
});

it('tracks a bounded number of addresses', async () => {
  await reachLimit();
  for (let index = 0; index < MAX_TRACKED_ADDRESSES; index++)
    await limiter.checkCredential(createSocket(`2001:db8:${index.toString(16)}::1`), () => 'wrong');
  expect(await runChecks(createSocket(), 'wrong')).toEqual([[401, 0]]);
});

it.each([
  ['wrong', true],
  ['expired', true],
  [OPERATOR, false],
])('given a long pipeline of %j credentials past the limit, closes the connection: %s', async (result, isClosed) => {
  await reachLimit();
  const socket = createSocket();
  const outcomes = await runChecks(socket, ...repeatResult(result, 2 * MAX_PENDING_CHECKS));
  expect([socket.destroyed, outcomes.at(-1)[1]]).toEqual([isClosed, CHECK_DELAY_MS]);
});
