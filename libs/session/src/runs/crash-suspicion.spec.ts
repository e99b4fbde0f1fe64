import { createRunningSession, summarizeEvents, type Simulation } from '../testing/simulation.js';
import { getTrialPlan, type CrashAttribution } from './crash-suspicion.js';
import { TOOL_RESULTS } from './terminate-run.js';

const RESUMED = ['run.resumed crash'];

function createSessionInToolCall(crashCount: number): Simulation {
  const session = createRunningSession();
  session.requestToolCalls('c1');
  session.applyStep({ type: 'startTool', callId: 'c1' });
  for (let count = 0; count < crashCount; count++) session.simulateCrash();
  return session;
}

function crashInTrial(session: Simulation, isAlone: boolean): string[] {
  session.applyStep({ type: 'startTrial', isAlone });
  return summarizeEvents(session.simulateCrash());
}

function crashAfterTrial(session: Simulation): void {
  session.applyStep({ type: 'startTrial', isAlone: true });
  session.applyStep({ type: 'passTrial' });
  session.simulateCrash();
}

const crashWithAttribution = (session: Simulation, attribution: CrashAttribution): string[] =>
  summarizeEvents(
    session.applyCommand({
      type: 'claim',
      owner: 'next',
      runId: 'r',
      expiredOwner: session.state.run!.owner,
      attribution,
    }),
  );

const getPlan = ({ state }: Simulation) => getTrialPlan(state.run!);

it('starts trials after the second crash', () => {
  expect(getPlan(createSessionInToolCall(1))).toBeUndefined();
  expect(getPlan(createSessionInToolCall(2))).toEqual({ durationMs: 25, trialCrashCount: 0 });
});

it('fails a run after three trial crashes in a row, once it was alone', () => {
  const session = createSessionInToolCall(2);
  for (const isAlone of [true, true, false]) expect(crashInTrial(session, isAlone)).toEqual(RESUMED);
  expect(crashInTrial(session, true).at(-1)).toBe('run.ended failed');
  expect(session.history.at(-2)).toBe('c1: unknown');
});

it('after a crash that follows a trial, restarts the count with a longer trial', () => {
  const session = createSessionInToolCall(2);
  crashInTrial(session, true);
  crashInTrial(session, true);
  crashAfterTrial(session);
  expect(getPlan(session)).toEqual({ durationMs: 100, trialCrashCount: 0 });
});

it('restarts the count after a crash while the run waited for its trial', () => {
  const session = createSessionInToolCall(2);
  crashInTrial(session, false);
  session.simulateCrash();
  expect(getPlan(session)).toEqual({ durationMs: 25, trialCrashCount: 0 });
});

it('fails no run for crashes outside its trials', () => {
  expect(createSessionInToolCall(50).state.run).toBeDefined();
});

it('clears the suspicion when a turn completes', () => {
  const session = createSessionInToolCall(2);
  session.finishTool('c1');
  session.completeTurn();
  expect(getPlan(session)).toBeUndefined();
});

it('keeps the suspicion for two more turns after an unknown outcome', () => {
  const session = createSessionInToolCall(2);
  session.applyStep({ type: 'finishTool', callId: 'c1', result: TOOL_RESULTS.unknown });
  session.completeTurn();
  for (const callId of ['c2', 'c3']) {
    expect(getPlan(session)).toBeDefined();
    session.requestToolCalls(callId);
    session.finishTool(callId);
    session.completeTurn();
  }
  expect(getPlan(session)).toBeUndefined();
});

it("follows a worker's own attribution of its crash", () => {
  const session = createSessionInToolCall(1);
  expect(crashWithAttribution(session, 'other')).toEqual(RESUMED);
  expect(getPlan(session)).toBeUndefined();
  expect(crashWithAttribution(session, 'self').at(-1)).toBe('run.ended failed');
});
