import { Injectable } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { RedisConnections, type Script } from '#libs/redis';
import { JobReconciler } from './job-reconciler.js';

const JOBS_PER_READ = 500;

interface JobData {
  session: string;
}

export interface QueueOptions {
  /** It keeps jobs that a session's state no longer accounts for, such as failed ones. */
  retainsJobs: boolean;
}

/** Every BullMQ queue of this process. */
@Injectable()
export class QueueRegistry {
  private readonly optionsByQueue = new Map<Queue<JobData>, QueueOptions>();
  private readonly getJobDataScript: Script<(string | null)[]>;

  constructor(
    private readonly reconciler: JobReconciler,
    redis: RedisConnections,
  ) {
    this.getJobDataScript = redis.defineScript(new URL('scripts/getJobData.lua', import.meta.url));
  }

  registerQueue(queue: Queue, options: QueueOptions): void {
    // `RedisConnections` reports outages.
    queue.on('error', () => {});
    this.optionsByQueue.set(queue, options);
  }

  getQueues(): Queue[] {
    return [...this.optionsByQueue.keys()];
  }

  /** Removes the jobs that remain of erased sessions. */
  async removeSessionJobs(isErased: (sessionKey: string) => boolean | Promise<boolean>): Promise<void> {
    await this.reconciler.flushWrites();
    for (const [queue, { retainsJobs }] of this.optionsByQueue) {
      if (!retainsJobs) continue;
      const jobIds = await queue.getRanges(['waiting', 'delayed', 'failed'], 0, -1);
      for (let index = 0; index < jobIds.length; index += JOBS_PER_READ) {
        const pageIds = jobIds.slice(index, index + JOBS_PER_READ);
        const jobData = await this.getJobDataScript([queue.toKey('')], pageIds);
        for (const [pageIndex, json] of jobData.entries())
          if (json && (await isErased((JSON.parse(json) as JobData).session))) await queue.remove(pageIds[pageIndex]!);
      }
    }
  }
}
