import { setTimeout as sleep } from 'node:timers/promises';
import { OnWorkerEvent, Processor, WorkerHost } from '@nestjs/bullmq';
import type { OnApplicationBootstrap, OnApplicationShutdown, OnModuleDestroy } from '@nestjs/common';
import { DelayedError, WaitingError, Worker, type Job } from 'bullmq';
import pLimit from 'p-limit';
import { waitAtMost } from '#libs/common';
import { logger } from '#libs/common/logger';
import { Timings } from '#libs/config';
import type { SessionHandle } from '#libs/event-store';
import { REDIS_RETRY_DELAY_MS, RedisConnections } from '#libs/redis';
import { RunnerService, TranscriptionService } from '#libs/runner';
import { hasDueWork } from '#libs/session';
import { SessionQueueProducer, SESSIONS_QUEUE } from '../session-queue.producer.js';
import { getTimerJobs, getWakeUpJobs, TIMER_LEAD_MS, type WakeUpJobData } from '../wake-up-jobs.js';
import { MAX_CONCURRENT_WAKE_UPS, SessionWaker } from './session-waker.service.js';

/** The delay of a job that is blocked by other work in its session. The end of that work replaces the job sooner. */
const BLOCKED_JOB_DELAY_MS = 30_000;
/** A job that is this far past its due time and has started no run is blocked, not early. */
const BLOCKED_AFTER_MS = 1000;
/** The delay of a job whose session waits for its turn. The start of its run removes the job sooner. */
const QUEUED_JOB_DELAY_MS = 600_000;

/**
 * Turns wake-up jobs into claims. A job lasts only until its claim is decided; a run is held by its lease.
 * A full worker keeps taking jobs, so that the scheduler knows of every tenant that waits.
 */
@Processor(SESSIONS_QUEUE, { concurrency: 64, runRetryDelay: REDIS_RETRY_DELAY_MS })
export class WakeUpProcessor
  extends WorkerHost
  implements OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown
{
  /** For the additional queues on a cluster. */
  private additionalWorkers: Worker[] = [];
  private readonly limitTimers = pLimit(MAX_CONCURRENT_WAKE_UPS);

  constructor(
    private readonly runner: RunnerService,
    private readonly waker: SessionWaker,
    private readonly producer: SessionQueueProducer,
    private readonly transcriptions: TranscriptionService,
    private readonly redis: RedisConnections,
    private readonly timings: Timings,
  ) {
    super();
  }

  onApplicationBootstrap(): void {
    this.additionalWorkers = this.producer.queueShards.slice(1).map(({ name, opts: { prefix } }) => {
      const options = { ...this.worker.opts, prefix };
      const worker = new Worker<WakeUpJobData>(name, (job, token) => this.process(job, token), options);
      return worker.on('error', (error) => this.onError(error));
    });
    this.runner.on('draining', () => this.pauseWorkers());
  }

  /** `BullModule` awaits `closing` next, before the runner drains and with no timeout. */
  onModuleDestroy(): void {
    this.worker.closing = this.closeWorker(this.worker);
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.additionalWorkers.map((worker) => this.closeWorker(worker)));
  }

  async process(job: Job<WakeUpJobData>, token?: string): Promise<void> {
    if (this.runner.scheduler.isDraining) {
      await job.moveToWait(token);
      throw new WaitingError();
    }
    const wokenAt = Date.now();
    const session = await this.wakeSession(job);
    const { key, state } = session;
    this.redis.batchWrites();

    const expectedJob = (job.data.timer ? getTimerJobs : getWakeUpJobs)(key, state).find(({ id }) => id === job.id);
    if (!expectedJob) return;
    const now = Date.now();
    if (job.data.timer) {
      const isEarly = expectedJob.dueAt > now - BLOCKED_AFTER_MS;
      await job.moveToDelayed(isEarly ? expectedJob.dueAt - TIMER_LEAD_MS : now + BLOCKED_JOB_DELAY_MS, token);
    } else if (job.data.transcription) {
      const { dueAt } = expectedJob;
      await job.moveToDelayed(dueAt > wokenAt ? dueAt : now + this.transcriptions.recheckDelayMs, token);
    } else if (job.name !== 'relay' && expectedJob.dueAt <= now && hasDueWork(state, now)) {
      // In this order, because the claim that follows cannot remove a job that is active.
      await job.moveToDelayed(now + QUEUED_JOB_DELAY_MS, token);
      void this.runner.enqueueSession(session);
    } else {
      const isBlocked =
        (state.run !== undefined && !expectedJob.data.resume) || expectedJob.dueAt < now - BLOCKED_AFTER_MS;
      await job.moveToDelayed(isBlocked ? now + BLOCKED_JOB_DELAY_MS : expectedJob.dueAt, token);
    }
    throw new DelayedError();
  }

  @OnWorkerEvent('error')
  onError(error: Error): void {
    if (this.redis.isReachable) logger.debug({ err: error }, 'The job queue reported an error');
  }

  private async wakeSession({ id, data }: Job<WakeUpJobData>): Promise<SessionHandle> {
    using _active = this.producer.markJobActive(id!);
    if (!data.timer) return await this.waker.wakeSession(data.session);
    const leadMs = Date.parse(data.dueAt!) - Date.now();
    if (leadMs > 0 && leadMs <= TIMER_LEAD_MS) await sleep(leadMs + 1);
    return await this.limitTimers(() => this.waker.wakeSession(data.session));
  }

  /** `close` waits for the worker's pending commands, which never complete while Redis is unavailable. */
  private async closeWorker(worker: Worker): Promise<void> {
    const closed = worker.close().then(() => true);
    if (await waitAtMost(this.timings.jobGraceMs, closed)) return;
    // A forced close stops the worker's timers and connection, but is ignored while `closing` is set.
    worker.closing = undefined;
    void worker.close(true);
  }

  private pauseWorkers(): void {
    for (const worker of [this.worker, ...this.additionalWorkers]) void worker.pause(true);
  }
}
