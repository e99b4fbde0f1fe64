import { Injectable } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';

/** For a value that has no expiry of its own. */
const DEFAULT_TTL_MS = 365 * 86_400_000;

const getRedisKey = (outlet: string, key: string): string => `steerq:{channels}:bridge:${outlet}:${key}`;

/** Stores what a bridged channel's replicas share, as JSON. Every value expires. */
@Injectable()
export class BridgeRepository {
  constructor(private readonly redis: RedisConnections) {}

  /** Returns null if there is no value. */
  async loadValue<Value>(outlet: string, key: string, { renewsTtl = false } = {}): Promise<Value | null> {
    const { commands } = this.redis;
    const redisKey = getRedisKey(outlet, key);
    const json = await this.redis.runWithTimeout(() =>
      renewsTtl ? commands.getex(redisKey, 'PX', DEFAULT_TTL_MS) : commands.get(redisKey),
    );
    return json === null ? null : (JSON.parse(json) as Value);
  }

  /** A `value` of null deletes the key. */
  async saveValue(outlet: string, key: string, value: unknown, ttlMs?: number): Promise<void> {
    const { commands } = this.redis;
    const redisKey = getRedisKey(outlet, key);
    await this.redis.runWithTimeout<unknown>(() =>
      value === null
        ? commands.del(redisKey)
        : commands.set(redisKey, JSON.stringify(value), 'PX', Math.ceil(ttlMs || DEFAULT_TTL_MS)),
    );
  }
}
