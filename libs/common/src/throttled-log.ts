import { LRUCache } from 'lru-cache';
import { logger } from './logger.js';

const recentWarnings = new LRUCache<string, true>({ max: 1000, ttl: 10_000 });

/** For a failure in a loop: logs each combination of `message`, error and `source` at most once in ten seconds. */
export function warnThrottled(fields: { err: unknown; session?: string }, message: string, source = ''): void {
  const key = `${source} ${message} ${String(fields.err)}`;
  if (recentWarnings.has(key)) return;
  recentWarnings.set(key, true);
  logger.warn(fields, message);
}
