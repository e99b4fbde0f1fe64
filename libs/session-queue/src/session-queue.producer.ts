import { crc32 } from 'node:zlib';
import { InjectQueue } from '@nestjs/bullmq';
import { Injectable, Optional, type BeforeApplicationShutdown } from '@nestjs/common';
import { Queue, type Job } from 'bullmq';
import { Config } from '#libs/config';
import { EventStore, type Commit, type SessionHandle } from '#libs/event-store';
import { RedisConnections } from '#libs/redis';
import { DEFAULT_TENANT, getNextRelay, hasSameTimers } from '#libs/session';
import { HandOffSender } from './hand-off/hand-off-sender.js';
import { JobReconciler, type JobWriter } from './job-reconciler.js';
import { LocalRunStarter } from './local-run-starter.js';
import { QueueRegistry } from './queue-registry.js';
import { getTimerJobs, getWakeUpJobs, TIMER_LEAD_MS, type WakeUpJob, type WakeUpJobData } from './wake-up-jobs.js';

export const SESSIONS_QUEUE = 'sessions';

/** BullMQ serves every job without a priority first, so timers that are due together hold up no message. */
const TIMER_PRIORITY = 1;
/** For a job that is due but waits for a run, whose end replaces it. A worker could only delay it again. */
const AFTER_RUN_DELAY_MS = 1000;

/** On a cluster, the additional queues. Each is in the slot of one session shard. */
const CLUSTER_QUEUE_SHARDS = [1, 2, 3, 4, 5, 6, 7].map((index) => ({
  name: `${SESSIONS_QUEUE}-${index}`,
  prefix: `steerq:{${index}}:jobs`,
}));

/** Keeps each session's wake-up jobs in step with this process's commits. */
@Injectable()
export class SessionQueueProducer implements JobWriter<WakeUpJob>, BeforeApplicationShutdown {
  /** One queue, or on a cluster several, on different nodes. */
  readonly queueShards: readonly Queue<WakeUpJobData>[];
  private readonly activeJobIds = new Set<string>();
  private readonly delayTimers = new Map<string, NodeJS.Timeout>();

  constructor(
    @InjectQueue(SESSIONS_QUEUE) queue: Queue<WakeUpJobData>,
    redis: RedisConnections,
    registry: QueueRegistry,
    private readonly reconciler: JobReconciler,
    private readonly eventStore: EventStore,
    private readonly handOffs: HandOffSender,
    private readonly config: Config,
    @Optional() private readonly localRunStarter?: LocalRunStarter,
  ) {
    const additionalQueues = (redis.jobs.isCluster ? CLUSTER_QUEUE_SHARDS : []).map(
      ({ name, prefix }) => new Queue<WakeUpJobData>(name, { ...queue.opts, prefix }),
    );
    this.queueShards = [queue, ...additionalQueues];
    for (const shard of this.queueShards) registry.registerQueue(shard, { retainsJobs: false });
    // A worker that cannot start a run itself is full or has a backlog, and leaves the choice to the scheduler.
    if (!localRunStarter) handOffs.subscribeToWorkers();
    eventStore.onCommit(({ key }, commit) => this.reconcileJobs(key, commit));
  }

  beforeApplicationShutdown(): void {
    for (const timer of this.delayTimers.values()) clearTimeout(timer);
  }

  /** Until the result is disposed of, this process is processing the job, and BullMQ removes it on completion. */
  markJobActive(id: string): Disposable {
    this.activeJobIds.add(id);
    return { [Symbol.dispose]: () => this.activeJobIds.delete(id) };
  }

  /** A run that can start at once goes to a worker with capacity instead: this process, or one that has announced it. */
  addJob(job: WakeUpJob): Promise<unknown> {
    if (!this.canStartNow(job)) return this.enqueueJob(job);
    const { session } = job.data;
    const claimed = this.localRunStarter?.tryClaimLocally(this.eventStore.getSession(session));
    if (claimed) return this.replaceJobWithClaim(job.id, claimed);
    const handOff = this.handOffs.sendHandOff({ session, jobId: job.id });
    return handOff?.then((isReceived) => (isReceived ? undefined : this.enqueueJob(job))) ?? this.enqueueJob(job);
  }

  /** For a claim that stands for a job which has not been added. If it starts no run, the job is added after all. */
  async replaceJobWithClaim(jobId: string, claimed: Promise<SessionHandle>): Promise<unknown> {
    // There is no job for the claim's commit to remove.
    using _active = this.markJobActive(jobId);
    const { key, state } = await claimed;
    const job = state.run ? undefined : getWakeUpJobs(key, state).find(({ id }) => id === jobId);
    return job && this.enqueueJob(job);
  }

  removeJob({ id, data }: WakeUpJob): Promise<unknown> | undefined {
    clearTimeout(this.delayTimers.get(id));
    this.delayTimers.delete(id);
    return this.activeJobIds.has(id) ? undefined : this.getQueue(data).remove(id);
  }

  /** A tenant with a concurrency gets its slots only from the scheduler. */
  private canStartNow({ name, dueAt, data: { resume, afterRun, tenant = DEFAULT_TENANT } }: WakeUpJob): boolean {
    const startsRun = (name === 'start' || name === 'followup' || name === 'collect') && !resume && !afterRun;
    return startsRun && dueAt <= Date.now() && this.config.tenants(tenant).concurrency === undefined;
  }

  private enqueueJob({ id, name, dueAt, data }: WakeUpJob): Promise<Job> {
    const dueInMs = Math.max(0, dueAt - Date.now() - (data.timer ? TIMER_LEAD_MS : 0));
    const delay = dueInMs === 0 && data.afterRun ? AFTER_RUN_DELAY_MS : dueInMs;
    const priority = data.timer && TIMER_PRIORITY;
    const job = this.getQueue(data).add(name, data, {
      jobId: id,
      delay,
      priority,
      removeOnComplete: true,
      removeOnFail: true,
    });
    if (delay > 0 && !data.afterRun && !data.resume && !data.timer && !data.transcription)
      this.startDelayTimer(id, data.session, job, delay);
    return job;
  }

  private reconcileJobs(key: string, { before, after }: Commit): void {
    if (!hasSameTimers(before, after))
      this.reconciler.reconcileJobs(getTimerJobs(key, before), getTimerJobs(key, after), this);
    const isSameRelay = getNextRelay(before)?.seq === getNextRelay(after)?.seq;
    const isSameRun = before.run?.owner === after.run?.owner && before.run?.approvals === after.run?.approvals;
    if (isSameRun && isSameRelay && before.waiting === after.waiting && before.paused === after.paused) return;
    this.reconciler.reconcileJobs(getWakeUpJobs(key, before), getWakeUpJobs(key, after), this);
  }

  private getQueue({ session }: WakeUpJobData): Queue<WakeUpJobData> {
    return this.queueShards[crc32(session) % this.queueShards.length]!;
  }

  /** An idle Redis ends BullMQ's blocking read only on its own timer, which by default is up to 100 ms late. */
  private startDelayTimer(id: string, key: string, addedJob: Promise<Job>, delayMs: number): void {
    const onDue = (): void => {
      this.delayTimers.delete(id);
      if (this.localRunStarter?.tryClaimLocally(this.eventStore.getSession(key))) return;
      // Promotion fails if the job has been taken or replaced meanwhile.
      addedJob.then((job) => job.promote()).catch(() => {});
    };
    this.delayTimers.set(id, setTimeout(onDue, delayMs + 1));
  }
}
