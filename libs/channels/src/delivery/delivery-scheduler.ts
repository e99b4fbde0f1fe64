import { DelayedError, type Job, type Queue } from 'bullmq';
import type { Config, Timings } from '#libs/config';
import { TenantScheduler, type SchedulerRepository } from '#libs/scheduler';
import { DEFAULT_TENANT } from '#libs/session';
import type { DeliveryJobData } from './delivery-jobs.js';

/** The delay of a job that waits for its turn, which promotes it sooner. */
const QUEUED_JOB_DELAY_MS = 60_000;

export interface DeliverySchedulerDependencies {
  repository: SchedulerRepository;
  config: Config;
  timings: Timings;
}

/** Limits one outlet's concurrent deliveries, and lets tenants take turns for them. */
export class DeliveryScheduler implements Disposable {
  private readonly scheduler: TenantScheduler;
  /** The slots of promoted jobs that have not arrived yet, by job id. */
  private readonly grantedSlots = new Map<string, DisposableStack>();

  constructor(
    private readonly queue: Queue<DeliveryJobData>,
    capacity: number,
    private readonly dependencies: DeliverySchedulerDependencies,
  ) {
    const { repository, timings } = dependencies;
    const onGrant = (id: string, slot: DisposableStack): Promise<boolean> => this.promoteJob(id, slot);
    this.scheduler = new TenantScheduler({ name: queue.name, capacity, onGrant }, repository, timings);
    this.scheduler.startPolling();
  }

  /** Resolves to the job's slot. If it must wait, it is moved to the delayed jobs, and this throws `DelayedError`. */
  async acquireSlot(job: Job<DeliveryJobData>): Promise<Disposable> {
    const grantedSlot = this.takeGrantedSlot(job.id!);
    if (grantedSlot) return grantedSlot;
    if (this.scheduler.canStartNow) return this.scheduler.acquireSlot();

    const { tenant = DEFAULT_TENANT } = job.data;
    const step = 1 / this.dependencies.config.tenants(tenant).weight;
    await job.moveToDelayed(Date.now() + QUEUED_JOB_DELAY_MS, job.token);
    void this.scheduler.enqueueEntry({ id: job.id!, tenant, priority: job.timestamp, step });
    throw new DelayedError();
  }

  [Symbol.dispose](): void {
    this.scheduler[Symbol.dispose]();
  }

  private async promoteJob(id: string, slot: DisposableStack): Promise<boolean> {
    const releaseSlot = (): void => this.takeGrantedSlot(id)?.dispose();
    releaseSlot();
    this.grantedSlots.set(id, slot);
    // The job may have been erased, or be taken by the next leader.
    const timer = setTimeout(
      () => this.grantedSlots.get(id) === slot && releaseSlot(),
      this.dependencies.timings.leaderLeaseMs,
    );
    slot.use(timer.unref());
    // It fails if the job is not delayed any longer, and otherwise that delay ends by itself.
    await this.queue
      .getJob(id)
      .then((job) => (job ? job.promote() : releaseSlot()))
      .catch(() => {});
    return true;
  }

  private takeGrantedSlot(id: string): DisposableStack | undefined {
    const slot = this.grantedSlots.get(id);
    this.grantedSlots.delete(id);
    return slot;
  }
}
