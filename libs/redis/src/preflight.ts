import { once } from 'node:events';
import type { Redis } from 'ioredis';
import { StartError } from '#libs/common';
import { logger } from '#libs/common/logger';
import type { Config } from '#libs/config';
import { createRedisClient, getPrimaries, type RedisClient } from './create-client.js';
import { findSyncRisk, formatRisk, getSyncPolicy, type DataLossRisk } from './durability/sync-policy.js';
import { getRootCause } from './errors.js';
import { getRedisInfo, type RedisInfo } from './redis-info.js';
import type { RedisUrl } from './redis-url.js';
import { REDIS_START_TIMEOUT_MS } from './timeouts.js';

const MIN_REDIS_MAJOR_VERSION = 7;

/** Rejects a Redis that could lose accepted messages. */
export async function runPreflightChecks(redis: RedisClient, acceptDataLoss: boolean): Promise<void> {
  await waitUntilReady(redis);
  for (const primary of getPrimaries(redis)) {
    const info = await getRedisInfo(primary);
    const incompatibility = findIncompatibility(info, redis.isCluster);
    if (incompatibility) throw new StartError(incompatibility);
    const risk = acceptDataLoss ? undefined : await findDurabilityRisk(primary, info);
    if (!risk) continue;
    const location = redis.isCluster ? `At ${primary.options.host}:${primary.options.port}, ` : '';
    const message = `${location}${formatRisk(risk)} To accept the risk instead, set redis.acceptDataLoss to true.`;
    if (!risk.isTolerated) throw new StartError(message);
    logger.warn(message);
  }
}

export async function findDurabilityRisk(primary: Redis, info: RedisInfo): Promise<DataLossRisk | undefined> {
  if (info.maxmemory_policy === 'noeviction') return findSyncRisk(await getSyncPolicy(primary, info), info);
  return {
    description: `Redis may evict messages: its maxmemory-policy is ${info.maxmemory_policy}.`,
    fix: 'Set "maxmemory-policy noeviction".',
    isTolerated: false,
  };
}

/** Names the address and the root cause of a failed connection. */
export async function createStartError(error: unknown, url: RedisUrl, config: Config): Promise<StartError> {
  if (error instanceof StartError) return error;
  const addresses = url.addresses.map(({ host, port }) => `${host}:${port}`).join(',');
  const nodeError = url.topology === 'cluster' ? await findFirstNodeError(url, config) : undefined;
  return new StartError(`Cannot use the Redis at ${addresses}: ${(nodeError ?? getRootCause(error)).message}`);
}

/** Waits for a Redis that is still starting, but not for one that has rejected the password. */
async function waitUntilReady(redis: RedisClient): Promise<void> {
  const signal = AbortSignal.timeout(REDIS_START_TIMEOUT_MS);
  let lastError: unknown = new Error('it did not become ready in time.');
  while (redis.status !== 'ready') {
    try {
      await once(redis, 'ready', { signal });
    } catch (error) {
      if (!signal.aborted) lastError = error;
      if (signal.aborted || getRootCause(error).name === 'ReplyError') throw lastError;
    }
  }
}

function findIncompatibility(info: RedisInfo, isClusterClient: boolean): string | undefined {
  const mode = info.redis_mode ?? info.server_mode;
  if (Number.parseInt(info.redis_version ?? '') < MIN_REDIS_MAJOR_VERSION) {
    return `steerq needs Redis ${MIN_REDIS_MAJOR_VERSION} or later, or Valkey. This is ${info.redis_version}.`;
  }
  if (mode === 'sentinel') return 'This is a sentinel. Write STEERQ_REDIS_URL as redis+sentinel://host:port/NAME.';
  if (mode === 'cluster' && !isClusterClient) return 'This is a cluster. Start STEERQ_REDIS_URL with redis+cluster://.';
  return info.role === 'slave' ? 'This Redis is a replica. STEERQ_REDIS_URL must name its primary.' : undefined;
}

/** A cluster client discards the errors of its sockets, such as an invalid certificate. */
async function findFirstNodeError(url: RedisUrl, config: Config): Promise<Error | undefined> {
  const node = createRedisClient({ ...url, topology: 'single' }, config).on('error', () => {});
  try {
    await once(node, 'ready', { signal: AbortSignal.timeout(REDIS_START_TIMEOUT_MS) });
    return undefined;
  } catch (error) {
    return error as Error;
  } finally {
    node.disconnect();
  }
}
