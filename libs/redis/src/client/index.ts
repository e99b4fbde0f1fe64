// For worker threads, which must not load Nest.
export { createRedisClient, type RedisClient } from '../create-client.js';
