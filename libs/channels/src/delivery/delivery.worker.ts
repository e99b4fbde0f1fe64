import { aborted } from 'node:util';
import { Injectable } from '@nestjs/common';
import { Worker, type Job } from 'bullmq';
import { logger } from '#libs/common/logger';
import { Config, Timings } from '#libs/config';
import { EventStore, HistoryService } from '#libs/event-store';
import { REDIS_RETRY_DELAY_MS } from '#libs/redis';
import { SchedulerRepository } from '#libs/scheduler';
import { getAddressKey } from '#libs/session';
import { KeyedMutex } from '../keyed-mutex.js';
import { DeliveryAttempt } from './delivery-attempt.js';
import type { DeliveryJobData } from './delivery-jobs.js';
import { DeliveryQueueProducer } from './delivery-queue.producer.js';
import { DeliveryScheduler } from './delivery-scheduler.js';
import type { Outlet } from './outlet.js';
import { getRetryDelayMs } from './retry-delay.js';
import { RunPresence } from './run-presence.js';

/** Per outlet. Further runs show no typing indicator. */
const MAX_TYPING_JOBS = 1000;
const MAX_CONCURRENT_DELIVERIES = 1000;
/** A full outlet keeps taking jobs, so that its scheduler knows of every tenant that waits. */
const MAX_QUEUEING_JOBS = 64;
/**
 * BullMQ fetches jobs up to its concurrency before it starts one, and renews only the locks of started jobs. With a
 * high concurrency, a backlog's locks expire and it is fetched again, so the concurrency follows the started jobs.
 */
const MAX_PREFETCHED_JOBS = 16;

/** Processes the outlets' queues: deliveries, and the `typing` jobs that show a run in its chat. */
@Injectable()
export class DeliveryWorker {
  /** A session's previews and deliveries to one address never overlap. */
  private readonly addressMutex = new KeyedMutex();

  constructor(
    private readonly producer: DeliveryQueueProducer,
    private readonly eventStore: EventStore,
    private readonly historyService: HistoryService,
    private readonly config: Config,
    private readonly timings: Timings,
    private readonly schedulerRepository: SchedulerRepository,
  ) {}

  /** Runs until `signal` aborts. Rate limits are tracked in memory, so only the outlet's leader may call it. */
  async processQueue(outlet: Outlet, signal: AbortSignal): Promise<void> {
    const { config, timings, schedulerRepository: repository } = this;
    const queue = this.producer.getQueue(outlet.name);
    const capacity = outlet.maxConcurrentDeliveries ?? MAX_CONCURRENT_DELIVERIES;
    using scheduler = new DeliveryScheduler(queue, capacity, { repository, config, timings });
    let typingJobCount = 0;
    const processJob = async (job: Job<DeliveryJobData>): Promise<void> => {
      if (job.name !== 'typing') {
        using _slot = await scheduler.acquireSlot(job);
        return await this.attemptDelivery(job, outlet, signal);
      }
      if (typingJobCount >= MAX_TYPING_JOBS) return;
      typingJobCount++;
      await this.showRun(job.data, outlet, signal).finally(() => typingJobCount--);
    };

    const maxConcurrency = capacity + MAX_TYPING_JOBS + MAX_QUEUEING_JOBS;
    let startedJobCount = 0;
    const addStartedJobs = (count: number): void => {
      startedJobCount += count;
      worker.concurrency = Math.min(startedJobCount + MAX_PREFETCHED_JOBS, maxConcurrency);
    };
    const startJob = (job: Job<DeliveryJobData>): Promise<void> => {
      addStartedJobs(1);
      return processJob(job).finally(() => addStartedJobs(-1));
    };

    const { name, opts } = queue;
    const worker = new Worker<DeliveryJobData>(name, startJob, {
      connection: opts.connection,
      prefix: opts.prefix,
      concurrency: MAX_PREFETCHED_JOBS,
      lockDuration: timings.leaderLeaseMs,
      stalledInterval: timings.jobGraceMs,
      maxStalledCount: 2 ** 31,
      runRetryDelay: REDIS_RETRY_DELAY_MS,
      settings: {
        // An aborted job is due at once, for the next leader.
        backoffStrategy: (failureCount, _type, error) => (signal.aborted ? 0 : getRetryDelayMs(failureCount, error)),
      },
    });
    worker.on('error', (error) => logger.debug({ err: error }, 'A delivery queue reported an error'));
    await aborted(signal, this);
    await worker.close();
  }

  private attemptDelivery(job: Job<DeliveryJobData>, outlet: Outlet, signal: AbortSignal): Promise<void> {
    const session = this.eventStore.getSession(job.data.session);
    const attempt = new DeliveryAttempt(job, session, outlet, this.config.channels.giveUpAfterMs, (id) =>
      this.historyService.getAttachment(session, id),
    );
    return this.runExclusive(job.data, () => attempt.processJob(signal));
  }

  private showRun(jobData: DeliveryJobData, outlet: Outlet, signal: AbortSignal): Promise<void> {
    const presence = new RunPresence(jobData, outlet.display!, (task) => this.runExclusive(jobData, task));
    return presence.showUntilRunEnds(this.eventStore, signal);
  }

  private runExclusive(jobData: DeliveryJobData, task: () => Promise<void>): Promise<void> {
    return this.addressMutex.runExclusive(getAddressKey(jobData) + jobData.session, task);
  }
}
