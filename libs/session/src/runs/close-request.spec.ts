import { Transcript } from '../projections/transcript.js';
import { createRunningSession, Simulation } from '../testing/simulation.js';
import { CLOSING_TEXTS } from './close-request.js';

const { stopped, failed } = CLOSING_TEXTS;
const interrupt = { mode: 'interrupt' } as const;

const terminateRun = (session: Simulation) => session.applyStep({ type: 'terminate', failure: 'The model failed.' });
const stopSession = (session: Simulation) => session.applyCommand({ type: 'stop' });
const withdrawInterrupt = (session: Simulation) => session.applyCommand({ type: 'withdraw', messageId: 'C' });

function getNextHistory(session: Simulation): string[] {
  session.postMessage('next');
  session.claimRun();
  return session.history;
}

it("closes a stopped request after its calls' results", () => {
  const session = createRunningSession();
  session.requestToolCalls('c1');
  stopSession(session);
  terminateRun(session);
  expect(getNextHistory(session)).toEqual(['A', '', 'c1: skipped', stopped, 'next']);
});

it('closes a failed request', () => {
  const session = createRunningSession();
  terminateRun(session);
  expect(getNextHistory(session)).toEqual(['A', failed, 'next']);
});

it('closes a stopped request that an interrupt follows', () => {
  const session = createRunningSession();
  stopSession(session);
  session.postMessage('B', interrupt);
  terminateRun(session);
  session.claimRun();
  expect(session.history).toEqual(['A', stopped, 'B']);
});

it('closes nothing after a reply', () => {
  const session = createRunningSession();
  session.applyStep({ type: 'recordAssistantMessage', text: 'reply', toolCalls: [] });
  stopSession(session);
  terminateRun(session);
  expect(getNextHistory(session)).toEqual(['A', 'reply', 'next']);
});

it('closes nothing for a task', () => {
  const session = createRunningSession({ text: '/compact' });
  terminateRun(session);
  expect(getNextHistory(session)).toEqual(['next']);
});

it.each([true, false])('closes nothing after /new, where the run has an owner: %s', (hasOwner) => {
  const session = createRunningSession();
  if (!hasOwner) session.applyStep({ type: 'release' });
  session.postMessage('/new');
  if (hasOwner) terminateRun(session);
  expect(session.log.filter(({ closingText }) => closingText)).toEqual([]);
});

it('keeps an interrupted request open, even if its run had no owner', () => {
  const session = createRunningSession();
  session.applyStep({ type: 'release' });
  session.postMessage('B', interrupt);
  session.claimRun();
  expect(session.history).toEqual(['A', 'B']);
});

describe.each([
  ['stopped', stopSession],
  ['withdrawn', withdrawInterrupt],
])('an interrupt that is %s before it starts', (_, cancelInterrupt) => {
  it.each([
    ['before', [cancelInterrupt, terminateRun]],
    ['after', [terminateRun, cancelInterrupt]],
  ])("closes what it superseded, %s the aborted run's end", (_order, steps) => {
    const session = createRunningSession();
    session.requestToolCalls('c1');
    session.postMessage('B', interrupt);
    session.postMessage('C', interrupt);
    for (const applyStep of steps) applyStep(session);
    expect(getNextHistory(session)).toEqual(['A', '', 'c1: skipped', stopped, 'next']);
  });

  it('discards a request that never reached the model', () => {
    const session = new Simulation();
    session.postMessage('A');
    session.postMessage('C', interrupt);
    cancelInterrupt(session);
    expect(getNextHistory(session)).toEqual(['next']);
  });
});

it('adds no entry to a log without the closing fields, whose history a stored thread may index', () => {
  const session = createRunningSession();
  terminateRun(session);
  session.postMessage('B');
  session.postMessage('C', interrupt);
  withdrawInterrupt(session);
  getNextHistory(session);

  const transcript = new Transcript(0);
  transcript.applyEvents(session.log.map(({ closingText: _text, discardsSuperseded: _flag, ...event }) => event));
  expect(transcript.entries.map(({ text }) => text.split('\n').at(-1))).toEqual(['A', 'B', 'next']);
});
