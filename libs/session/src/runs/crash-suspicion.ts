// A worker's crash interrupts all of its runs, so it does not identify the one that caused it. After repeated crashes,
// each of them restarts its work in a short trial, and only a crash during that trial counts against it.
import type { RunState } from '../state.js';

const CRASHES_BEFORE_TRIALS = 2;
const TRIAL_CRASHES_TO_FAIL = 3;
const INITIAL_TRIAL_MS = 25;
/** After an unknown outcome the call is not repeated, but the model may request it again in the next two turns. */
const TURNS_TO_CLEAR_UNKNOWN_OUTCOME = 3;

/** A run's crashes since it last made progress. */
export interface Suspicion {
  crashCount: number;
  /** The consecutive crashes during its trials. */
  trialCrashCount: number;
  /** The crashes that came after it had passed a trial. */
  lateCrashCount: number;
  turnsToClear: number;
}

/** A trial is `alone` if it had a turn of its own among its worker's suspects. */
export type TrialStatus = 'shared' | 'alone' | 'passed';

/** Whether a worker has reported that its crash was caused by this run, or by something else. */
export type CrashAttribution = 'self' | 'other';

export interface TrialPlan {
  durationMs: number;
  trialCrashCount: number;
}

const NO_SUSPICION: Suspicion = { crashCount: 0, trialCrashCount: 0, lateCrashCount: 0, turnsToClear: 1 };

export const isInTrial = ({ trial }: RunState): boolean => trial === 'shared' || trial === 'alone';

export function recordCrash(run: RunState): Suspicion {
  const previous = run.suspicion ?? NO_SUSPICION;
  return {
    ...previous,
    crashCount: previous.crashCount + 1,
    trialCrashCount: isInTrial(run) ? previous.trialCrashCount + 1 : 0,
    lateCrashCount: previous.lateCrashCount + (run.trial === 'passed' ? 1 : 0),
  };
}

export const recordUnknownOutcome = ({ suspicion }: RunState): Suspicion | undefined =>
  suspicion && { ...suspicion, turnsToClear: TURNS_TO_CLEAR_UNKNOWN_OUTCOME };

export function recordCompletedTurn({ suspicion }: RunState): Partial<RunState> | undefined {
  if (!suspicion) return undefined;
  if (suspicion.turnsToClear === 1) return { suspicion: undefined, trial: undefined };
  return { suspicion: { ...suspicion, turnsToClear: suspicion.turnsToClear - 1 } };
}

/** Whether the crash of the run's current owner is the run's fault. */
export const hasCausedCrash = (run: RunState, attribution?: CrashAttribution): boolean =>
  attribution
    ? attribution === 'self'
    : run.trial === 'alone' && recordCrash(run).trialCrashCount >= TRIAL_CRASHES_TO_FAIL;

/** The trial that the run must start before its next work, if any. */
export function getTrialPlan(run: RunState): TrialPlan | undefined {
  if (!run.suspicion || run.suspicion.crashCount < CRASHES_BEFORE_TRIALS || isInTrial(run)) return undefined;
  const { trialCrashCount, lateCrashCount } = run.suspicion;
  // It grows until it covers a delayed crash. The margin keeps that crash out of the next suspect's trial.
  const margin = 2 ** Math.min(trialCrashCount, TRIAL_CRASHES_TO_FAIL - 1);
  return { durationMs: INITIAL_TRIAL_MS * 4 ** lateCrashCount * margin, trialCrashCount };
}
