import { StartError } from '#libs/common';
import type { RedisClient } from './create-client.js';

export const FORMAT_KEY = 'steerq:format';
/** Format 2 adds compressed log entries to format 1. */
export const LATEST_FORMAT = 2;

/**
 * The format that this process may write: the latest in a new Redis. An older one stays until an operator raises it,
 * because processes of an earlier release may still be reading.
 */
export async function readStoredFormat(redis: RedisClient): Promise<number> {
  let storedText = await redis.get(FORMAT_KEY);
  storedText ??= (await redis.set(FORMAT_KEY, LATEST_FORMAT, 'NX', 'GET')) ?? String(LATEST_FORMAT);
  const format = Number(storedText);
  if (Number.isInteger(format) && format >= 1 && format <= LATEST_FORMAT) return format;
  throw new StartError(
    `Redis holds steerq data in format ${storedText}; this version reads formats 1 to ${LATEST_FORMAT}.`,
  );
}
