import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { waitAtMost } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { RedisConnections, SHUTDOWN_WRITE_TIMEOUT_MS } from '#libs/redis';

/** How a producer writes its jobs to BullMQ. */
export interface JobWriter<Job> {
  addJob(job: Job): Promise<unknown> | undefined;
  /** Without it, a job that is no longer expected is left to complete by itself. */
  removeJob?(job: Job): Promise<unknown> | undefined;
}

/**
 * Writes the difference between the jobs that two states of a session should have. The log holds the work and its
 * order, so a duplicate or stale job is harmless, and a sweeper makes up for a lost one.
 */
@Injectable()
export class JobReconciler implements BeforeApplicationShutdown {
  private readonly pendingWrites = new Set<Promise<unknown>>();

  constructor(private readonly redis: RedisConnections) {}

  reconcileJobs<Job extends { id: string }>(
    before: readonly Job[],
    after: readonly Job[],
    writer: JobWriter<Job>,
  ): void {
    const idsBefore = new Set(before.map(({ id }) => id));
    const idsAfter = new Set(after.map(({ id }) => id));
    for (const job of after) if (!idsBefore.has(job.id)) this.trackWrite(writer.addJob(job));
    for (const job of before) if (!idsAfter.has(job.id)) this.trackWrite(writer.removeJob?.(job));
  }

  /** Resolves when the jobs match this process's commits so far. */
  async flushWrites(): Promise<void> {
    await Promise.all(this.pendingWrites);
  }

  /** A write may wait for a claim, which stays pending even after the connections have closed. */
  async beforeApplicationShutdown(): Promise<void> {
    await waitAtMost(SHUTDOWN_WRITE_TIMEOUT_MS, this.flushWrites());
  }

  /** A failure is only logged. */
  trackWrite(write: Promise<unknown> | undefined): void {
    if (!write) return;
    this.redis.batchWrites();
    const tracked = write
      .catch((error: unknown) =>
        warnThrottled({ err: error }, 'Could not update a job; a sweeper will recover its work'),
      )
      .finally(() => this.pendingWrites.delete(tracked));
    this.pendingWrites.add(tracked);
  }
}
