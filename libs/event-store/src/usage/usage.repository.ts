import { Injectable } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';
import { DAY_MS, type UsagePage, type UsageRow } from '#libs/session';
import { SHARDS, type Shard } from '../keys.js';
import type { StoredUsageRow } from './usage-update.js';

const MAX_TENANTS_PER_PAGE = 1000;
/** Bounds a page's work, in hash fields. A tenant needs one for each day in each shard that it has used. */
const MAX_FIELDS_PER_PAGE = 32_000;
/** A command's own cost, in hash fields. */
const COMMAND_COST = 4;

/** Days are counted from the Unix epoch, and both ends are included. */
export interface UsageQuery {
  fromDay: number;
  toDay: number;
  tenant?: string;
  /** The `cursor` of the previous page. */
  cursor?: string;
}

type TenantShards = [tenant: string, shards: readonly Shard[]];

/** Reads the usage that appendEvents.lua counts in each shard, and sums it over the shards. */
@Injectable()
export class UsageRepository {
  constructor(private readonly redis: RedisConnections) {}

  /** A page has all rows of its tenants, ordered by tenant, day, agent and model. */
  listUsage({ fromDay, toDay, tenant, cursor }: UsageQuery): Promise<UsagePage> {
    const days = Array.from({ length: toDay - fromDay + 1 }, (_, index) => fromDay + index);
    return this.redis.runWithTimeout(async () => {
      if (tenant !== undefined) return { rows: await this.readRows(tenant, days) };
      const { tenants, hasMore } = await this.listTenants(days.length, cursor);
      const rows = await Promise.all(tenants.map(([name, shards]) => this.readRows(name, days, shards)));
      return { rows: rows.flat(), cursor: hasMore ? Buffer.from(tenants.at(-1)![0]).toString('base64url') : undefined };
    });
  }

  /** During an outage, it waits for the connection. */
  async readRows(tenant: string, days: readonly number[], shards = SHARDS): Promise<UsageRow[]> {
    const fields = days.map(String);
    this.redis.batchWrites();
    const valuesByShard = await Promise.all(
      shards.map(({ usagePrefix }) => this.redis.commands.hmget(usagePrefix + tenant, ...fields)),
    );
    return days.flatMap((day, index) => {
      const values = valuesByShard.flatMap((shardValues) => shardValues[index] ?? []);
      return values.length > 0 ? sumStoredRows(tenant, day, values) : [];
    });
  }

  /** The tenants of the page after `cursor`, in Redis's order, which is by bytes. */
  private async listTenants(dayCount: number, cursor = ''): Promise<{ tenants: TenantShards[]; hasMore: boolean }> {
    const maxHashCount = Math.ceil(MAX_FIELDS_PER_PAGE / (dayCount + COMMAND_COST));
    const maxTenantCount = Math.min(MAX_TENANTS_PER_PAGE, maxHashCount);
    const minName = `(${Buffer.from(cursor, 'base64url').toString()}`;
    this.redis.batchWrites();
    const namesByShard = await Promise.all(
      SHARDS.map(({ usageTenantsKey }) =>
        this.redis.commands.zrangebylex(usageTenantsKey, minName, '+', 'LIMIT', 0, maxTenantCount + 1),
      ),
    );
    const shardsByTenant = new Map<string, Shard[]>();
    for (const [index, names] of namesByShard.entries())
      for (const name of names) shardsByTenant.getOrInsert(name, []).push(SHARDS[index]!);
    const sortedNames = [...shardsByTenant.keys()].map((name) => Buffer.from(name)).sort((a, b) => a.compare(b));

    const tenants: TenantShards[] = [];
    let hashCount = 0;
    for (const name of sortedNames.slice(0, maxTenantCount).map(String)) {
      if (hashCount >= maxHashCount) break;
      const shards = shardsByTenant.get(name)!;
      tenants.push([name, shards]);
      hashCount += shards.length;
    }
    return { tenants, hasMore: tenants.length < sortedNames.length };
  }
}

function sumStoredRows(tenant: string, dayNumber: number, values: string[]): UsageRow[] {
  const day = new Date(dayNumber * DAY_MS).toISOString().slice(0, 10);
  const rows: UsageRow[] = [];
  for (const value of values) {
    for (const [agent, model, runCount, inputTokens, outputTokens] of JSON.parse(value) as StoredUsageRow[]) {
      const row = rows.find((candidate) => candidate.agent === agent && candidate.model === model);
      if (row) {
        row.runCount += runCount;
        row.inputTokens += inputTokens;
        row.outputTokens += outputTokens;
      } else {
        rows.push({ day, tenant, agent, model, runCount, inputTokens, outputTokens });
      }
    }
  }
  return rows.sort((a, b) => a.agent.localeCompare(b.agent, 'en') || a.model.localeCompare(b.model, 'en'));
}
