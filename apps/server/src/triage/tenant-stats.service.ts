import { Injectable } from '@nestjs/common';
import { Config } from '#libs/config';
import { SessionListRepository, UsageRepository } from '#libs/event-store';
import { RUN_SCHEDULER, SchedulerRepository } from '#libs/scheduler';
import { countTokens, type TenantPage, type TenantStats, type UsageRow } from '#libs/session';
import { parseDayRange } from '../usage/day-range.js';

const MAX_TENANTS = 500;

const sumUsage = (rows: UsageRow[]): TenantStats['today'] => ({
  runCount: rows.reduce((sum, { runCount }) => sum + runCount, 0),
  tokenCount: rows.reduce((sum, row) => sum + countTokens(row), 0),
});

@Injectable()
export class TenantStatsService {
  constructor(
    private readonly sessionList: SessionListRepository,
    private readonly schedulers: SchedulerRepository,
    private readonly usage: UsageRepository,
    private readonly config: Config,
  ) {}

  async listTenants(): Promise<TenantPage> {
    const now = Date.now();
    const [runningCounts, waitingCounts, usage] = await Promise.all([
      this.sessionList.countRunsByTenant(),
      this.schedulers.countEntriesByTenant(RUN_SCHEDULER, MAX_TENANTS + 1),
      this.usage.listUsage(parseDayRange(undefined, undefined, now)),
    ]);
    const rowsByTenant = Map.groupBy(usage.rows, ({ tenant }) => tenant);
    const names = [...new Set([...runningCounts.keys(), ...waitingCounts.keys(), ...rowsByTenant.keys()])];
    const today = new Date(now).toISOString().slice(0, 10);
    const tenants = names
      .slice(0, MAX_TENANTS)
      .sort()
      .map((name): TenantStats => {
        const rows = rowsByTenant.get(name) ?? [];
        return {
          name,
          ...this.config.tenants(name),
          runningCount: runningCounts.get(name) ?? 0,
          waitingCount: waitingCounts.get(name) ?? 0,
          today: sumUsage(rows.filter(({ day }) => day === today)),
          month: sumUsage(rows),
        };
      });
    return { tenants, isPartial: usage.cursor !== undefined || names.length > MAX_TENANTS || undefined };
  }
}
