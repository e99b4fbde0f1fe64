export { findInstalledRedisServer, findRedisServer } from './find-redis-server.js';
export { INSTALL_TIMEOUT_MS, INSTALLERS, unpackWithApt } from './installers.js';
export { acquireLock } from './lock.js';
export { startPrivateRedis } from './private-redis.js';
export { runCommand } from './run-command.js';
