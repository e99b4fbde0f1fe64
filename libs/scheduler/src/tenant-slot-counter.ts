import { randomUUID } from 'node:crypto';
import type { SchedulerReport } from './scheduler.repository.js';

/** One worker's slots for each tenant that has a concurrency, and which of those counts Redis lacks. */
export class TenantSlotCounter {
  private readonly countsByTenant = new Map<string, number>();
  private changedTenants = new Set<string>();
  private generation = randomUUID();
  private sequence = 0;

  get isEmpty(): boolean {
    return this.countsByTenant.size === 0;
  }

  adjustCount(tenant: string, delta: 1 | -1): void {
    const count = (this.countsByTenant.get(tenant) ?? 0) + delta;
    if (count === 0) this.countsByTenant.delete(tenant);
    else this.countsByTenant.set(tenant, count);
    this.changedTenants.add(tenant);
  }

  drainChanges(): Pick<SchedulerReport, 'generation' | 'sequence' | 'slotCounts'> {
    const { changedTenants, countsByTenant, generation } = this;
    this.changedTenants = new Set();
    const slotCounts = [...changedTenants].map((tenant): [string, number] => [tenant, countsByTenant.get(tenant) ?? 0]);
    return { generation, sequence: this.sequence++, slotCounts };
  }

  /** The next report replaces all that Redis has of this worker. */
  startGeneration(): void {
    this.generation = randomUUID();
    this.sequence = 0;
    this.changedTenants = this.changedTenants.union(this.countsByTenant);
  }
}
