import { expireApprovals } from '../approvals/approval.js';
import type { EventData } from '../events.js';
import { getContextIds } from '../messages/context.js';
import { NOTICES } from '../messages/notices.js';
import { getDueMessages } from '../messages/due-messages.js';
import { formatRunSummary } from '../messages/summary.js';
import { getTenant } from '../messages/tenant-selection.js';
import type { RunState, SessionState } from '../state.js';
import { hasCausedCrash, type CrashAttribution } from './crash-suspicion.js';
import { drainMailbox } from './run-step.js';
import { getSuspension } from './suspension.js';
import { terminateRun } from './terminate-run.js';

export interface Claim {
  owner: string;
  /** The id to use if a new run starts. */
  runId: string;
  /** The owner whose lease the claimant saw expire. */
  expiredOwner?: string;
  /** What that owner's worker has reported about its crash. */
  attribution?: CrashAttribution;
  /** The session's turn in a queue has come, so a run that waits in its model's queue is resumed early. */
  isDequeued?: boolean;
  /** The tenants whose sessions the claim leaves alone. A function, because only the state identifies the tenant. */
  excludesTenant?: (tenant: string) => boolean;
}

/** Gives the session to a worker if it has work for one: a run to start, or a run without a live owner. */
export function claimRun(
  state: SessionState,
  { owner, runId, expiredOwner, attribution, isDequeued, excludesTenant }: Claim,
  now: number,
): EventData[] {
  const { run } = state;
  if (excludesTenant?.(getTenant(state))) return [];
  if (isDequeued && run?.delay?.queued) return resumeRun(state, run, owner, now);
  if (!run) return startRun(state, owner, runId, now);
  if (!run.owner) return getSuspension(run).until > now ? [] : resumeRun(state, run, owner, now);
  if (run.owner !== expiredOwner) return [];

  const resumed: EventData = {
    type: 'run.resumed',
    runId: run.id,
    owner,
    cause: 'crash',
    attribution: attribution === 'other' ? attribution : undefined,
  };
  return hasCausedCrash(run, attribution)
    ? [resumed, ...terminateRun(run, NOTICES.crashLimit, 'crash-limit')]
    : [resumed];
}

function resumeRun(state: SessionState, run: RunState, owner: string, now: number): EventData[] {
  const { cause } = getSuspension(run);
  // A delayed run is between two turns, so the steering that arrived meanwhile joins its next attempt.
  const steered = cause === 'delay' && !run.openCalls ? drainMailbox(state, run) : [];
  return [...expireApprovals(run, now), { type: 'run.resumed', runId: run.id, owner, cause }, ...steered];
}

function startRun(state: SessionState, owner: string, runId: string, now: number): EventData[] {
  const messages = getDueMessages(state, now);
  if (messages.length === 0) return [];
  const { route, tools, task, seq } = messages[0]!;
  const summary = task ? undefined : formatRunSummary({ route, tools }, state.summaries);
  const [messageIds, contextIds] = [messages.map(({ id }) => id), task ? undefined : getContextIds(state, tools, seq)];
  return [{ type: 'run.started', runId, messageIds, contextIds, owner, route, tools, summary, task }];
}
