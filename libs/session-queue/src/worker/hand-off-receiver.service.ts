import { Injectable, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';
import { runPeriodically, waitAtMost } from '#libs/common';
import { Timings } from '#libs/config';
import { PubSubService } from '#libs/event-store';
import { RunnerService } from '#libs/runner';
import {
  ANNOUNCEMENT_CHANNEL,
  getHandOffChannel,
  type Announcement,
  type HandOff,
} from '../hand-off/hand-off-protocol.js';
import { JobReconciler } from '../job-reconciler.js';
import { SessionQueueProducer } from '../session-queue.producer.js';

const SATURATED_UTILIZATION = 0.9;

/** Announces this worker's capacity, and claims the sessions that are handed to it. */
@Injectable()
export class HandOffReceiver implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private lastUtilization = performance.eventLoopUtilization();
  private announcement?: Announcement;

  constructor(
    private readonly runner: RunnerService,
    private readonly producer: SessionQueueProducer,
    private readonly reconciler: JobReconciler,
    private readonly pubSub: PubSubService,
    private readonly timings: Timings,
  ) {}

  async beforeApplicationShutdown(): Promise<void> {
    if (this.pubSub.isConnected) await waitAtMost(this.timings.jobGraceMs, this.drainHandOffs());
  }

  onApplicationBootstrap(): void {
    const draining = new AbortController();
    this.runner.once('draining', () => {
      draining.abort();
      this.withdrawCapacity();
    });
    const onHandOff = (payload: string): void => this.acceptHandOff(JSON.parse(payload) as HandOff);
    void this.pubSub.subscribeToChannel(getHandOffChannel(this.runner.workerId), onHandOff).then(() => {
      this.announceLoad();
      return runPeriodically(this.timings.leaseRenewalIntervalMs, draining.signal, () => this.announceLoad());
    });
  }

  private acceptHandOff({ session: key, jobId }: HandOff): void {
    this.reconciler.trackWrite(this.producer.replaceJobWithClaim(jobId, this.runner.claimSession(key)));
    if (!this.runner.scheduler.canStartNow) this.withdrawCapacity();
  }

  /** A sender that has not yet seen the withdrawal then finds no receiver, and adds the job itself. */
  private async drainHandOffs(): Promise<void> {
    await this.pubSub.drainChannel(getHandOffChannel(this.runner.workerId));
    await this.reconciler.flushWrites();
  }

  private announceLoad(): void {
    const current = performance.eventLoopUtilization();
    const { utilization } = performance.eventLoopUtilization(current, this.lastUtilization);
    this.lastUtilization = current;
    const { workerId, scheduler } = this.runner;
    this.publishAnnouncement({
      workerId,
      hasCapacity: scheduler.canStartNow,
      isSaturated: utilization > SATURATED_UTILIZATION,
    });
  }

  private withdrawCapacity(): void {
    if (this.announcement?.hasCapacity) this.publishAnnouncement({ ...this.announcement, hasCapacity: false });
  }

  private publishAnnouncement(announcement: Announcement): void {
    this.announcement = announcement;
    void this.pubSub.publishMessage(ANNOUNCEMENT_CHANNEL, JSON.stringify(announcement));
  }
}
