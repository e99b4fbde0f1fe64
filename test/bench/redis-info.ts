import type { RedisServer } from '../support/index.ts';

/** The numbers in Redis's INFO, by name. */
export async function getRedisInfo(redis: RedisServer): Promise<Record<string, number>> {
  const lines = String(await redis.call('INFO')).split('\r\n');
  return Object.fromEntries(lines.map((line) => line.split(':')).map(([name, value]) => [name, Number(value)]));
}
