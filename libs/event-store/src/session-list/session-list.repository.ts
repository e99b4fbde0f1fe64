import { Injectable } from '@nestjs/common';
import { Timings } from '#libs/config';
import { RedisConnections, type Script } from '#libs/redis';
import {
  ATTENTION_STATUSES,
  SESSION_STATUSES,
  type ListedSession,
  type SessionCounts,
  type SessionListItem,
  type SessionPage,
  type SessionStatus,
} from '#libs/session';
import { getSessionKeys, SHARDS, type Shard } from '../keys.js';
import { decodeTenant, encodeFilter, getStatusKeys, type EncodedFilter, type SessionFilter } from './index-update.js';

const MIN_PROBE_COUNT = 24;

export interface SessionListQuery extends SessionFilter {
  status?: SessionStatus;
  cursor?: string;
  limit: number;
}

interface ShardQuery extends EncodedFilter {
  /** Only activity before this time. */
  cursor?: string;
  limit?: number;
  /** Tests only this many sessions of each index. */
  probeCount?: number;
  /** Present where running sessions are needed. */
  runLeaseMs?: number;
}

interface IndexEntry {
  key: string;
  activityUs: number;
}

interface IndexPage {
  entries: IndexEntry[];
  cursor?: string;
}

type ListReply = [stoppedAt: string | null, keysAndActivities: string[]][];

/** Lists and counts sessions by merging the shards' indexes. */
@Injectable()
export class SessionListRepository {
  private readonly listScript: Script<ListReply>;
  private readonly countScript: Script<number[]>;
  private readonly runningTenantsScript: Script<string[]>;

  constructor(
    private readonly redis: RedisConnections,
    private readonly timings: Timings,
  ) {
    this.listScript = redis.defineScript(new URL('../scripts/listSessions.lua', import.meta.url));
    this.countScript = redis.defineScript(new URL('../scripts/countSessions.lua', import.meta.url));
    this.runningTenantsScript = redis.defineScript(new URL('../scripts/getRunningTenants.lua', import.meta.url));
  }

  /** Latest activity first. */
  listSessions(query: SessionListQuery): Promise<SessionPage> {
    return this.redis.runWithTimeout(async () => {
      // A filter that many sessions match fills its page from the latest few, without a scan of the directories.
      const probe = await this.scanIndexes(query, Math.max(MIN_PROBE_COUNT, Math.ceil(query.limit / 4)));
      const isComplete = !probe.cursor || probe.entries.length >= query.limit;
      const { entries, cursor } = isComplete ? probe : await this.scanIndexes(query);
      const sessions = await Promise.all(entries.map((entry) => this.readListedSession(entry)));
      return { sessions: sessions.filter((session) => session !== undefined), cursor };
    });
  }

  async countSessions(filter: SessionFilter): Promise<SessionCounts> {
    const query = { ...encodeFilter(filter), runLeaseMs: this.timings.runLeaseMs };
    const replies = await this.redis.runWithTimeout(() =>
      queryShards(this.countScript, query, (shard) => getStatusKeys(shard, ATTENTION_STATUSES)),
    );
    return Object.fromEntries(
      SESSION_STATUSES.map((status, index) => [status, replies.reduce((sum, counts) => sum + counts[index]!, 0)]),
    ) as Record<SessionStatus, number>;
  }

  async countRunsByTenant(): Promise<Map<string, number>> {
    const query = { runLeaseMs: this.timings.runLeaseMs };
    const replies = await this.redis.runWithTimeout(() => queryShards(this.runningTenantsScript, query, () => []));
    const groups = Map.groupBy(replies.flat(), (tenant) => tenant);
    return new Map(groups.entries().map(([tenant, runs]) => [decodeTenant(tenant), runs.length]));
  }

  private async scanIndexes(query: SessionListQuery, probeCount?: number): Promise<IndexPage> {
    const { status, cursor = '+inf', limit } = query;
    const runLeaseMs = status === 'running' ? this.timings.runLeaseMs : undefined;
    const shardQuery = { ...encodeFilter(query), cursor, limit: limit + 1, probeCount, runLeaseMs };
    const replies = (await queryShards(this.listScript, shardQuery, (shard) => getIndexKeys(shard, status))).flat();
    const entries: IndexEntry[] = [];
    for (const [, values] of replies)
      for (let index = 0; index < values.length; index += 2)
        entries.push({ key: values[index]!, activityUs: Number(values[index + 1]) });
    entries.sort((a, b) => b.activityUs - a.activityUs);

    // The page ends where it is full, or where the probe of some index stopped.
    const fullAtUs = entries.length > limit ? entries[limit - 1]!.activityUs : 0;
    const endUs = Math.max(fullAtUs, ...replies.map(([stoppedAt]) => Number(stoppedAt)));
    return { entries: entries.filter(({ activityUs }) => activityUs >= endUs), cursor: endUs ? `${endUs}` : undefined };
  }

  /** Resolves to `undefined` for a session that was erased since the scan. */
  private async readListedSession({ key, activityUs }: IndexEntry): Promise<ListedSession | undefined> {
    this.redis.batchWrites();
    const { meta } = getSessionKeys(key);
    const [listItem, archiveFile, sender] = await this.redis.commands.hmget(meta, 'brief', 'archived', 'sender');
    if (!listItem) return undefined;
    const [id, name] = JSON.parse(sender ?? '[]') as (string | null)[];
    return {
      key,
      ...(JSON.parse(listItem) as SessionListItem),
      lastActivityAt: Math.floor(activityUs / 1000),
      archived: archiveFile ? true : undefined,
      sender: sender ? { id: id ?? undefined, name: name ?? undefined } : undefined,
    };
  }
}

function getIndexKeys(shard: Shard, status?: SessionStatus): string[] {
  if (!status) return [shard.activityKey, shard.archivedKey];
  return status === 'running' ? [shard.activityKey] : getStatusKeys(shard, [status]);
}

function queryShards<Reply>(
  script: Script<Reply>,
  query: ShardQuery,
  selectIndexKeys: (shard: Shard) => string[],
): Promise<Reply[]> {
  return Promise.all(
    SHARDS.map((shard) => {
      const { directoryKey, deadlinesKey, migrationGuardKey, metaPrefix } = shard;
      const keys = [directoryKey, deadlinesKey, migrationGuardKey, ...selectIndexKeys(shard)];
      return script(keys, [JSON.stringify({ ...query, metaPrefix })]);
    }),
  );
}
