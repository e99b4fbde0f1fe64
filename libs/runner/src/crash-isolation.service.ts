import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { getTrialPlan, isInTrial, type TrialPlan } from '#libs/session';
import type { RunLease } from './run-lease.js';

/** The suspects of one crash are split into this many groups, which also bounds their wait. */
const GROUP_COUNT = 8;
/** A crashed worker's runs arrive together, and must be ranked before the first one starts. */
const ARRIVAL_WINDOW_MS = 50;

interface Suspect extends TrialPlan {
  lease: RunLease;
  started: PromiseWithResolvers<void>;
}

/** Runs the trials of runs that may be crashing workers. Only those whose last trial crashed take turns. */
@Injectable()
export class CrashIsolationService {
  private readonly waitingSuspects = new Set<Suspect>();
  private isRunningGroups = false;

  /** Resolves when the run may start its work. Any trial then ends in the background. */
  async startTrialIfSuspected(lease: RunLease): Promise<void> {
    const plan = getTrialPlan(lease.run);
    if (!plan) return;
    const suspect: Suspect = { ...plan, lease, started: Promise.withResolvers() };
    using _listener = addAbortListener(lease.signal, () => {
      if (this.waitingSuspects.delete(suspect)) suspect.started.reject(lease.signal.reason);
    });
    this.waitingSuspects.add(suspect);
    if (!this.isRunningGroups) void this.runGroups();
    await suspect.started.promise;
  }

  /** The likeliest causes go first, so that the next crash comes before the others have restarted their work. */
  private async runGroups(): Promise<void> {
    this.isRunningGroups = true;
    await sleep(ARRIVAL_WINDOW_MS);
    const groupSizesByRank = new Map<number, number>();
    while (this.waitingSuspects.size > 0) {
      const suspectsByRank = Map.groupBy(this.waitingSuspects, ({ trialCrashCount }) => trialCrashCount);
      const rank = Math.max(...suspectsByRank.keys());
      const candidates = suspectsByRank.get(rank)!;
      if (rank === 0) {
        void this.runGroup(candidates, false);
        break;
      }
      const groupSize = Math.max(groupSizesByRank.get(rank) ?? 0, Math.ceil(candidates.length / GROUP_COUNT));
      groupSizesByRank.set(rank, groupSize);
      await this.runGroup(candidates.slice(0, groupSize), groupSize === 1);
    }
    this.isRunningGroups = false;
  }

  private async runGroup(group: Suspect[], isAlone: boolean): Promise<void> {
    for (const suspect of group) this.waitingSuspects.delete(suspect);
    await Promise.all(group.map((suspect) => runTrial(suspect, isAlone)));
  }
}

/** Resolves once the log has the trial's end. Never rejects: an error after the start means that the run has stopped. */
async function runTrial({ lease, durationMs, started }: Suspect, isAlone: boolean): Promise<void> {
  try {
    await lease.appendStep({ type: 'startTrial', isAlone });
    started.resolve();
    const endsAt = performance.now() + durationMs;
    while (lease.isHeld && isInTrial(lease.run)) {
      const remainingMs = endsAt - performance.now();
      await (remainingMs > 0 ? lease.waitForEvents(remainingMs) : lease.appendBackgroundStep({ type: 'passTrial' }));
    }
  } catch (error) {
    started.reject(error);
  }
}
