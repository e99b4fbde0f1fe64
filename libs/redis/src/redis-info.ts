import type { Redis } from 'ioredis';

export type RedisInfo = Record<string, string | undefined>;

export async function getRedisInfo(redis: Redis, ...sections: string[]): Promise<RedisInfo> {
  const lines = (await redis.info(...sections)).split('\r\n');
  return Object.fromEntries(lines.map((line) => line.split(/:(.*)/, 2))) as RedisInfo;
}
