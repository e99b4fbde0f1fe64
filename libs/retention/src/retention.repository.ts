import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { Shard } from '#libs/event-store';
import { RedisConnections, type Script } from '#libs/redis';

const DEPLOYMENT_ID_KEY = 'steerq:deployment';
const DEPLOYMENT_ID_BYTES = 8;

/** The sessions of one index whose last activity was at or before a cutoff. */
export interface IdleRange {
  /** A shard's `activityKey` or `archivedKey`. */
  indexKey: string;
  cutoffMicros: number;
}

export interface IdlePage {
  keys: string[];
  nextCursor: string;
}

/** The Redis keys that archiving and expiry work from. Times are in microseconds, by Redis's clock. */
@Injectable()
export class RetentionRepository {
  private readonly deploymentIdScript: Script<string>;

  constructor(private readonly redis: RedisConnections) {
    this.deploymentIdScript = redis.defineScript(new URL('scripts/getDeploymentId.lua', import.meta.url));
  }

  /** Never cached, so that all processes still agree after Redis has lost it. */
  getDeploymentId(): Promise<string> {
    const newId = randomBytes(DEPLOYMENT_ID_BYTES).toString('hex');
    return this.redis.runWithTimeout(() => this.deploymentIdScript([DEPLOYMENT_ID_KEY], [newId]));
  }

  /** The lock is never released: it expires after `ttlMs`. */
  async tryLockShard(shard: Shard, ttlMs: number): Promise<boolean> {
    return (await this.redis.commands.set(shard.retentionLockKey, '', 'PX', ttlMs, 'NX')) !== null;
  }

  async getTimeMicros(): Promise<number> {
    const [seconds, microseconds] = await this.redis.commands.time();
    return Number(seconds) * 1e6 + Number(microseconds);
  }

  /** Yields pages of session keys, least recently active first. The caller may remove sessions between pages. */
  async *listIdleSessions(
    { indexKey, cutoffMicros }: IdleRange,
    pageSize: number,
    cursor = '-inf',
  ): AsyncGenerator<IdlePage> {
    const { commands } = this.redis;
    for (let minScore = cursor; ;) {
      const reply = await commands.zrangebyscore(indexKey, minScore, cutoffMicros, 'WITHSCORES', 'LIMIT', 0, pageSize);
      const keys = reply.filter((_, index) => index % 2 === 0);
      minScore = `(${reply.at(-1)}`;
      yield { keys, nextCursor: minScore };
      if (keys.length < pageSize) return;
    }
  }

  async isSessionIdle(key: string, { indexKey, cutoffMicros }: IdleRange): Promise<boolean> {
    return Number((await this.redis.commands.zscore(indexKey, key)) ?? Infinity) <= cutoffMicros;
  }

  /** The archive files that are durably discarded, so that no failover can bring back a session that needs one. */
  async listDiscardedFiles({ discardedFilesKey, barrierKey }: Shard): Promise<string[]> {
    const files = await this.redis.commands.smembers(discardedFilesKey);
    const durableFlags = await Promise.all(
      files.map(async (file) =>
        this.redis.durability.isDurable({
          barrierKey,
          isApplied: async (client) => (await client.sismember(discardedFilesKey, file)) === 1,
        }),
      ),
    );
    return files.filter((_, index) => durableFlags[index]);
  }

  async filterDiscardedFiles({ discardedFilesKey }: Shard, files: string[]): Promise<string[]> {
    if (files.length === 0) return [];
    const memberFlags = await this.redis.runWithTimeout(() => this.redis.commands.smismember(discardedFilesKey, files));
    return files.filter((_, index) => memberFlags[index]);
  }

  async removeDiscardedFile(shard: Shard, file: string): Promise<void> {
    await this.redis.commands.srem(shard.discardedFilesKey, file);
  }
}
