import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { waitAtMost, waitForEndOfTick } from '#libs/common';
import { Config } from '#libs/config';
import { countTokens, findBudgetViolation, getTenant, getUtcDay, TENANT_BUDGET_NOTICE } from '#libs/session';
import type { SessionState } from '#libs/session';
import { UsageRepository } from './usage.repository.js';

/** A read spans every node of a cluster, and one that is down must not hold the runs of the others. */
const READ_TIMEOUT_MS = 1000;

/** Checks a session's token budgets, and its tenant's. Only a tenant with a budget costs a read. */
@Injectable()
export class TokenBudgetService {
  /** By tenant: the read that has not been sent yet. Sharing one that has been sent could miss a commit. */
  private readonly pendingReads = new Map<string, Promise<number>>();
  /** By tenant: the last read, which stands in for one that times out. */
  private readonly lastTotals = new LRUCache<string, { day: number; tokens: number }>({ max: 10_000 });

  constructor(
    private readonly usage: UsageRepository,
    private readonly config: Config,
  ) {}

  /** Resolves to the notice for the senders, if the session may make no further model call. */
  async findViolation(state: SessionState): Promise<string | undefined> {
    const sessionViolation = findBudgetViolation(state, this.config.limits, Date.now());
    const tenant = getTenant(state);
    const { tokensPerDay } = this.config.tenants(tenant);
    if (sessionViolation || tokensPerDay === undefined) return sessionViolation;

    const usedTokens = await this.pendingReads.getOrInsertComputed(tenant, () => this.readTodaysTokens(tenant));
    return usedTokens >= tokensPerDay ? TENANT_BUDGET_NOTICE : undefined;
  }

  private async readTodaysTokens(tenant: string): Promise<number> {
    await waitForEndOfTick();
    this.pendingReads.delete(tenant);
    const day = getUtcDay(Date.now());
    const saveTotal = async (): Promise<void> => {
      const rows = await this.usage.readRows(tenant, [day]);
      this.lastTotals.set(tenant, { day, tokens: rows.reduce((sum, row) => sum + countTokens(row), 0) });
    };
    await waitAtMost(READ_TIMEOUT_MS, saveTotal());
    const total = this.lastTotals.get(tenant);
    return total?.day === day ? total.tokens : 0;
  }
}
