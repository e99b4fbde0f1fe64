import { Injectable } from '@nestjs/common';
import type { Counts } from '#libs/session';

export const createZeroCounts = (): Counts => ({
  accepted: 0,
  answered: 0,
  failed: 0,
  waited: 0,
  waitMs: 0,
  maxWaitMs: 0,
});

/** This process's counts since its last report. */
@Injectable()
export class StatsAccumulator {
  counts = createZeroCounts();

  addWait(waitMs: number): void {
    const { counts } = this;
    counts.waited++;
    counts.waitMs += waitMs;
    counts.maxWaitMs = Math.max(counts.maxWaitMs, waitMs);
  }

  /** Returns the counts, or `undefined` if all are zero, and resets them. */
  drainCounts(): Counts | undefined {
    const { counts } = this;
    this.counts = createZeroCounts();
    return Object.values(counts).some(Boolean) ? counts : undefined;
  }
}
