import { Injectable } from '@nestjs/common';
import { runPeriodically } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Timings } from '#libs/config';
import { DeadlineIndex, EventStore } from '#libs/event-store';
import { DeliveryQueueProducer } from './delivery-queue.producer.js';

/** Recreates lost delivery jobs from the log. */
@Injectable()
export class DeliverySweeper {
  constructor(
    private readonly producer: DeliveryQueueProducer,
    private readonly eventStore: EventStore,
    private readonly deadlineIndex: DeadlineIndex,
    private readonly timings: Timings,
  ) {}

  sweepPeriodically(signal: AbortSignal): Promise<void> {
    return runPeriodically(this.timings.jobGraceMs, signal, async () => {
      try {
        const keys = await this.deadlineIndex.claimUndeliveredSessions();
        await Promise.all(keys.map((key) => this.restoreJobs(key)));
      } catch (error) {
        if (!signal.aborted) warnThrottled({ err: error }, 'Could not claim the sessions with pending deliveries');
      }
    });
  }

  private async restoreJobs(key: string): Promise<void> {
    const session = this.eventStore.getSession(key);
    await session.refreshState({ failsFast: true });
    this.producer.restoreJobs(key, session.state);
  }
}
