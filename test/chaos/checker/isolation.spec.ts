import { checkConcurrency, checkProcessOutput, checkTakeovers, getHeldIntervals } from './isolation.ts';

const getKinds = (violations) => violations.map(([kind]) => kind).toArray();

test.each([
  ['follows it', { 'run.started': 20, 'run.ended': 30 }, []],
  ['overlaps it', { 'run.started': 19, 'run.ended': 30 }, ['not isolated']],
  ['waits for approval meanwhile', { 'run.started': 0, 'run.released': 5, 'run.resumed': 25, 'run.ended': 30 }, []],
  ['has lost its worker meanwhile', { 'run.started': 0, 'run.resumed': 25, 'run.ended': 30 }, []],
])('a concurrency of 1 with one run, when another %s', (_, timesByType, expected) => {
  const log = Object.entries(timesByType).map(([type, at]) => ({ type, at }));
  const intervals = [{ startedAt: 10, endedAt: 20 }, ...getHeldIntervals(log)];

  expect(getKinds(checkConcurrency(intervals, 1))).toEqual(expected);
});

test.each([
  ['freeze-worker', []],
  ['block-worker', ['not isolated']],
])('a take-over after %s', (kind, expected) => {
  expect(getKinds(checkTakeovers([{ pid: 1, at: 4000 }], [{ kind, pid: 1, at: 0 }]))).toEqual(expected);
});

test.each([
  ['a stray error with its call', { level: 40, callId: 'call_1', err: 'Stray error of call_1' }, []],
  ['a stray error with another call', { level: 40, callId: 'call_2', err: 'Stray error of call_1' }, ['not isolated']],
  ['an error', { level: 50 }, ['service error']],
])('a process that logs %s', (_, entry, expected) => {
  expect(getKinds(checkProcessOutput(JSON.stringify(entry)))).toEqual(expected);
});
