import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CoalescedTask, runPeriodically, waitAtMost } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import type { Timings } from '#libs/config';
import { isPermanentError, REDIS_RETRY_DELAY_MS, type WorkerEntry } from '#libs/redis';
import type { SchedulerEntry, SchedulerReply, SchedulerRepository } from './scheduler.repository.js';
import { TenantSlotCounter } from './tenant-slot-counter.js';

const MAX_GRANTS_PER_REPORT = 256;
/** An unresponsive worker's slots must outlast the take-over of its runs, which overlapping faults can delay. */
const SLOT_TIMEOUT_LEASES = 4;

export interface SchedulerOptions {
  /** The workers that use the same name share one queue. */
  name: string;
  /** This worker's slots. */
  capacity: number;
  /** Starts the work with this id, and releases `slot` when that ends. If it resolves to false, the entry returns. */
  onGrant(id: string, slot: DisposableStack): Promise<boolean>;
}

/**
 * One worker's slots, which tenants take turns for. While nothing waits, it only counts them. Otherwise it reports to
 * Redis, with one report in flight that covers all of its work.
 */
export class TenantScheduler implements Disposable {
  /** The length of the shared queue at the last report. */
  waitingCount = 0;
  isDraining = false;
  private readonly workerId = randomUUID();
  private readonly tenantSlots = new TenantSlotCounter();
  private readonly reports = new CoalescedTask(() => this.sendReport());
  private readonly resources = new DisposableStack();
  private readonly newEntries: SchedulerEntry[] = [];
  private readonly acknowledgedIds: string[] = [];
  private slotCount = 0;
  /** The slots that the report in flight may fill. */
  private requestedCount = 0;
  private reservedCount = 0;
  private hasBacklog = false;
  private drained?: PromiseWithResolvers<void>;

  constructor(
    private readonly options: SchedulerOptions,
    private readonly repository: SchedulerRepository,
    private readonly timings: Timings,
  ) {}

  get freeCapacity(): number {
    return this.isDraining ? 0 : Math.max(0, this.options.capacity - this.slotCount - this.requestedCount);
  }

  /** Whether work can take a slot without overtaking other work. */
  get canStartNow(): boolean {
    return !this.hasBacklog && this.freeCapacity > this.reservedCount;
  }

  getWorkerEntry(): WorkerEntry {
    return this.repository.getWorkerEntry(this.options.name, this.workerId);
  }

  startPolling(): void {
    const { name } = this.options;
    const { signal } = this.resources.adopt(new AbortController(), (controller) => controller.abort());
    this.resources.use(
      this.repository.subscribeToBacklog(name, (workerId) => {
        if (workerId !== this.workerId) this.reports.requestRun();
      }),
    );
    // Renews this worker's slots, and makes up for a lost notification.
    void runPeriodically(this.timings.leaseRenewalIntervalMs, signal, async () => {
      const hasWork = this.hasBacklog || !this.tenantSlots.isEmpty;
      if (hasWork || (await this.repository.hasEntries(name).catch(() => false))) this.reports.requestRun();
    });
  }

  /** Takes a slot out of turn, until the result is disposed of. */
  acquireSlot(): DisposableStack {
    const slot = new DisposableStack();
    this.slotCount++;
    slot.defer(() => {
      if (--this.slotCount === 0) this.drained?.resolve();
      if (this.hasBacklog) this.reports.requestRun();
    });
    return slot;
  }

  /** Counts `slot` against the tenant's concurrency, even if that is exceeded. */
  assignSlot(slot: DisposableStack, tenant: string): void {
    const adjustCount = (delta: 1 | -1): void => {
      this.tenantSlots.adjustCount(tenant, delta);
      this.reports.requestRun();
    };
    adjustCount(1);
    slot.defer(() => adjustCount(-1));
  }

  /** Keeps this many slots for `acquireSlot`, as they become free. */
  reserveSlots(count: number): void {
    if (count < this.reservedCount) this.reports.requestRun();
    this.reservedCount = count;
  }

  /** Resolves once the entry is stored. Some worker is granted it when its turn comes. */
  enqueueEntry(entry: SchedulerEntry): Promise<void> {
    this.newEntries.push(entry);
    return this.reports.waitForRun();
  }

  /** Takes no more entries. Resolves once every slot is released and Redis has been told. */
  async drainSlots(): Promise<void> {
    const waitForReports = (): Promise<unknown> => waitAtMost(this.timings.jobGraceMs, this.reports.waitUntilIdle());
    this.isDraining = true;
    // The report in flight may still fill slots.
    await waitForReports();
    if (this.slotCount > 0) await (this.drained = Promise.withResolvers()).promise;
    await waitForReports();
  }

  [Symbol.dispose](): void {
    this.resources.dispose();
  }

  private async sendReport(): Promise<void> {
    const changes = { newEntries: this.newEntries.splice(0), acknowledgedIds: this.acknowledgedIds.splice(0) };
    const { runLeaseMs } = this.timings;
    while (!this.resources.disposed) {
      this.requestedCount = Math.min(Math.max(0, this.freeCapacity - this.reservedCount), MAX_GRANTS_PER_REPORT);
      try {
        const reply = await this.repository
          .sendReport(this.options.name, {
            ...changes,
            ...this.tenantSlots.drainChanges(),
            workerId: this.workerId,
            capacity: this.requestedCount,
            slotTimeoutMs: SLOT_TIMEOUT_LEASES * runLeaseMs,
            acknowledgementTimeoutMs: runLeaseMs,
          })
          .finally(() => (this.requestedCount = 0));
        if (reply) return this.applyReply(reply);
      } catch (error) {
        if (isPermanentError(error)) warnThrottled({ err: error }, 'Redis refused to update a scheduler; retrying');
        // New work must not depend on a queue that is unavailable.
        this.hasBacklog = false;
        await sleep(REDIS_RETRY_DELAY_MS, undefined, { ref: false });
      }
      this.tenantSlots.startGeneration();
    }
  }

  private applyReply({ hasBacklog, waitingCount, grantedEntries = [] }: SchedulerReply): void {
    this.hasBacklog = hasBacklog;
    this.waitingCount = waitingCount;
    for (const entry of grantedEntries) void this.startEntry(entry);
    if (hasBacklog && this.freeCapacity > this.reservedCount) this.reports.requestRun();
  }

  private async startEntry({ id, tenant, concurrency }: SchedulerEntry): Promise<void> {
    const slot = this.acquireSlot();
    if (concurrency) this.assignSlot(slot, tenant);
    if (!(await this.options.onGrant(id, slot))) return;
    this.acknowledgedIds.push(id);
    this.reports.requestRun();
  }
}
