export { getPrimaries, type ConnectionSettings, type RedisClient } from './create-client.js';
export type { Write } from './durability/durability-monitor.js';
export { hasOnlineReplica } from './durability/replicas.js';
export { getSyncPolicy } from './durability/sync-policy.js';
export {
  createRefusalError,
  createUnreachableError,
  isPermanentError,
  StorageUnavailableError,
  throwRequestRefused,
} from './errors.js';
export { loadScript } from './lua-loader.js';
export { findDurabilityRisk } from './preflight.js';
export { RedisConnections, type Script, type ScriptArgument } from './redis-connections.js';
export { getRedisInfo, type RedisInfo } from './redis-info.js';
export { RedisModule } from './redis.module.js';
export { retryWhileRefused } from './retry.js';
export { FORMAT_KEY, LATEST_FORMAT } from './stored-format.js';
export {
  PERMANENT_ERROR_DELAY_MS,
  REDIS_REQUEST_TIMEOUT_MS,
  REDIS_RETRY_DELAY_MS,
  SHUTDOWN_WRITE_TIMEOUT_MS,
} from './timeouts.js';
export type { WorkerEntry } from './worker-entry.js';
