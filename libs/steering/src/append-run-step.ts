import type { RunStep, SessionEvent } from '#libs/session';

/** Appends a step of a run, as its owner. */
export type AppendRunStep = (step: RunStep) => Promise<SessionEvent[]>;
