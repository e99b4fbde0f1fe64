import { getPendingApprovals } from '../approvals/approval.js';
import { getNextRunTime } from '../messages/due-messages.js';
import type { RunState, SessionState } from '../state.js';

/**
 * What a run without an owner waits for. It holds no worker meanwhile: its wake-up job and its entry in the deadline
 * index are both derived from `until`.
 */
export interface Suspension {
  cause: 'approval' | 'delay' | 'handover';
  /** When the run is due at the latest, or 0 for at once. */
  until: number;
}

export function getSuspension(run: RunState): Suspension {
  if (run.delay?.until) return { cause: 'delay', until: run.delay.until };
  if (!run.approvals?.length) return { cause: 'handover', until: 0 };
  const until = getPendingApprovals(run).reduce((latest, { expiresAt }) => Math.max(latest, expiresAt), 0);
  return { cause: 'approval', until };
}

/** When the session next needs a worker, if it has work and no owner. */
export function getWorkDueTime(state: SessionState): number | undefined {
  if (!state.run) return getNextRunTime(state);
  return state.run.owner ? undefined : getSuspension(state.run).until;
}

export const hasDueWork = (state: SessionState, now: number): boolean => (getWorkDueTime(state) ?? Infinity) <= now;
