import { Injectable } from '@nestjs/common';
import { Queue, type JobsOptions } from 'bullmq';
import { Config, getOutletNames } from '#libs/config';
import { EventStore, type Commit } from '#libs/event-store';
import { RedisConnections } from '#libs/redis';
import type { SessionState } from '#libs/session';
import { JobReconciler, QueueRegistry, type JobWriter } from '#libs/session-queue';
import { getDeliveryJobs, type DeliveryJob, type DeliveryJobData } from './delivery-jobs.js';

const FAILED_JOB_RETENTION_SECONDS = 7 * 24 * 3600;

// Only the log decides when a delivery ends, so BullMQ must never run out of attempts first.
const JOB_OPTIONS: JobsOptions = {
  attempts: 2 ** 31,
  backoff: { type: 'custom' },
  stackTraceLimit: 1,
  removeOnComplete: true,
  removeOnFail: { count: 10_000, age: FAILED_JOB_RETENTION_SECONDS },
};

/** Keeps a queue for each outlet, so that an unavailable outlet blocks no other. A job only refers to the log. */
@Injectable()
export class DeliveryQueueProducer implements JobWriter<DeliveryJob> {
  private readonly queues = new Map<string, Queue<DeliveryJobData>>();

  constructor(
    config: Config,
    redis: RedisConnections,
    eventStore: EventStore,
    registry: QueueRegistry,
    private readonly reconciler: JobReconciler,
  ) {
    for (const outlet of getOutletNames(config)) {
      const queue = new Queue<DeliveryJobData>(`deliveries.${outlet}`, {
        connection: redis.jobs,
        prefix: '{steerq:deliveries}',
        defaultJobOptions: JOB_OPTIONS,
        streams: { events: { maxLen: 100 } },
      });
      this.queues.set(outlet, queue);
      registry.registerQueue(queue, { retainsJobs: true });
    }
    eventStore.onCommit(({ key }, commit) => this.reconcileJobs(key, commit));
  }

  getQueue(outlet: string): Queue<DeliveryJobData> {
    return this.queues.get(outlet)!;
  }

  /** Adds those of a session's jobs that BullMQ does not have. */
  restoreJobs(key: string, state: SessionState): void {
    this.reconciler.reconcileJobs([], getDeliveryJobs(key, state), this);
  }

  async addJob({ id, name, data, isRetry }: DeliveryJob): Promise<void> {
    const job = await this.queues.get(data.via)?.add(name, data, { jobId: id });
    if (isRetry && (await job?.isFailed())) await job!.retry('failed', { resetAttemptsMade: true });
  }

  private reconcileJobs(key: string, { before, after }: Commit): void {
    if (!after.outbox) return;
    const isSameRun = before.run?.owner === after.run?.owner && before.run?.via === after.run?.via;
    if (isSameRun && before.outbox?.pending === after.outbox.pending) return;
    this.reconciler.reconcileJobs(getDeliveryJobs(key, before), getDeliveryJobs(key, after), this);
  }
}
