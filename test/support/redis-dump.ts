import { Redis } from 'ioredis';
import { decompressEntry } from '../../libs/event-store/src/entry-compression.ts';

const LOG_KEY = /^steerq:\{\d+\}:(log|staging):/;

/** A Redis command and its arguments. */
export type Write = [command: string, ...args: string[]];

const REWRITES: Record<string, (redis: Redis, key: string) => Promise<Write[]>> = {
  string: async (redis, key) => [['SET', key, (await redis.get(key)) ?? '']],
  hash: async (redis, key) => Object.entries(await redis.hgetall(key)).map((field) => ['HSET', key, ...field]),
  list: async (redis, key) => (await redis.lrange(key, 0, -1)).map((item) => ['RPUSH', key, item]),
  set: async (redis, key) => (await redis.smembers(key)).map((member) => ['SADD', key, member]),
  zset: async (redis, key) => {
    const members = await redis.zrange(key, 0, '-1');
    return Promise.all(members.map(async (member) => ['ZADD', key, (await redis.zscore(key, member)) ?? '', member]));
  },
  stream: async (redis, key) => {
    // A log's entries are decompressed, so that a search finds their text.
    const decodeField = (field: Buffer, index: number) =>
      index === 1 && LOG_KEY.test(key) ? decompressEntry(field) : String(field);
    return (await redis.xrangeBuffer(key, '-', '+')).map(([id, fields]) => [
      'XADD',
      key,
      String(id),
      ...fields.map(decodeField),
    ]);
  },
};

/** The commands that would rebuild every key, on any version of Redis. Values are read as text, and lose their expiry. */
export async function dumpRedis(url: string): Promise<Write[]> {
  const redis = new Redis(url);
  try {
    const keys = (await redis.keys('*')).sort();
    return (
      await Promise.all(keys.map(async (key) => (await REWRITES[await redis.type(key)]?.(redis, key)) ?? []))
    ).flat();
  } finally {
    redis.disconnect();
  }
}

/** The keys whose name or contents hold `text`. */
export async function findKeysContaining(url: string, text: string): Promise<string[]> {
  const found = (await dumpRedis(url)).filter((write) => JSON.stringify(write).includes(text));
  return [...new Set(found.map(([, key]) => key!))];
}
