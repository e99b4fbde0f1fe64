import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { sleepUnlessAborted } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Timings } from '#libs/config';
import { DeadlineIndex, EventStore, LeaseRenewalService, type OverdueSession } from '#libs/event-store';
import { RunnerService } from '#libs/runner';
import { getNextRelay, getNextTimerTime, hasDueWork } from '#libs/session';
import { MAX_CONCURRENT_WAKE_UPS, SessionWaker } from './session-waker.service.js';

const MIN_SWEEP_GAP_MS = 50;
const MIN_RECHECK_DELAY_MS = 30_000;
/** A longer queue is checked less often, so that the cost per second is constant. */
const RECHECK_DELAY_PER_SESSION_MS = 5;

/** Claims overdue sessions: the runs of a crashed worker, and work whose wake-up job was lost. */
@Injectable()
export class SweeperService implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly shutdown = new AbortController();
  private readonly recoveringKeys = new Set<string>();
  /** The rest of the last sweep's sessions. */
  private pendingKeys: string[] = [];

  constructor(
    private readonly deadlines: DeadlineIndex,
    private readonly eventStore: EventStore,
    private readonly leaseRenewal: LeaseRenewalService,
    private readonly runner: RunnerService,
    private readonly waker: SessionWaker,
    private readonly timings: Timings,
  ) {}

  onApplicationBootstrap(): void {
    void this.sweepUntilShutdown();
  }

  onModuleDestroy(): void {
    this.shutdown.abort();
  }

  private async sweepUntilShutdown(): Promise<void> {
    let delayMs = 0;
    while (await sleepUnlessAborted(Math.max(delayMs, MIN_SWEEP_GAP_MS), this.shutdown.signal)) {
      const sentAt = performance.now();
      try {
        const { sessions, nextSweepInMs } = await this.deadlines.getOverdueSessions();
        this.claimSessions(sessions);
        // From the request, so that Redis's latency does not lengthen the interval.
        delayMs = sentAt + nextSweepInMs - performance.now();
      } catch (error) {
        warnThrottled({ err: error }, 'Could not look for overdue sessions');
        delayMs = this.timings.sweepIntervalMs;
      }
    }
  }

  private claimSessions(overdueSessions: OverdueSession[]): void {
    const { scheduler } = this.runner;
    let deferredTakeoverCount = 0;
    for (const { key, expiredOwner, attribution } of overdueSessions) {
      if (!expiredOwner || this.leaseRenewal.isHoldingLease(key, expiredOwner)) continue;
      if (scheduler.freeCapacity > 0) this.runner.takeOverRun(key, expiredOwner, attribution);
      else deferredTakeoverCount++;
    }
    scheduler.reserveSlots(deferredTakeoverCount);
    const ownerlessKeys = overdueSessions.filter(({ expiredOwner }) => !expiredOwner).map(({ key }) => key);
    this.pendingKeys = [...this.findOverdueOwnKeys(), ...ownerlessKeys].filter((key) => !this.recoveringKeys.has(key));
    this.startRecoveries();
  }

  /** A running session's deadline is its lease, so only its owner can tell that a timer or a relay has lost its job. */
  private findOverdueOwnKeys(): string[] {
    const cutoff = Date.now() - this.timings.jobGraceMs;
    return this.eventStore
      .getWatchedSessions()
      .filter(({ key, state: { run } }) => run?.owner && this.leaseRenewal.isHoldingLease(key, run.owner))
      .filter(({ state }) => getNextRelay(state) || getNextTimerTime(state) < cutoff)
      .map(({ key }) => key);
  }

  private startRecoveries(): void {
    if (this.runner.scheduler.isDraining) return;
    for (const key of this.pendingKeys.splice(0, MAX_CONCURRENT_WAKE_UPS - this.recoveringKeys.size))
      void this.recoverSession(key).then(() => this.startRecoveries());
  }

  /** A session that waits for its turn is postponed, or a long queue would hide lost jobs from the sweep. */
  private async recoverSession(key: string): Promise<void> {
    this.recoveringKeys.add(key);
    try {
      const session = await this.waker.wakeSession(key);
      const { keys, state, version } = session;
      if (!hasDueWork(state, Date.now())) return;
      await this.runner.enqueueSession(session);
      const delayMs = MIN_RECHECK_DELAY_MS + this.runner.scheduler.waitingCount * RECHECK_DELAY_PER_SESSION_MS;
      await this.deadlines.postponeDeadline(keys, version, delayMs);
    } catch (error) {
      warnThrottled({ session: key, err: error }, "Could not postpone a queued session's deadline");
    } finally {
      this.recoveringKeys.delete(key);
    }
  }
}
