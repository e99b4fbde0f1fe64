// Runs Jest once a Redis is at hand, so that no test spends its time limit on fetching one.
import { run } from 'jest';
import { PROXY_VARIABLE_PATTERN, resolvePackagePath, StartError } from '#libs/common';
import { findRedisServer } from '#libs/redis/embedded';

try {
  await findRedisServer();
} catch (error) {
  console.error(error instanceof StartError ? error.message : error);
  process.exit(1);
}
// Only the download of Redis may use the developer's proxy.
for (const name of Object.keys(process.env)) if (PROXY_VARIABLE_PATTERN.test(name)) delete process.env[name];
process.env.NODE_ENV ??= 'test';
// The tests start hundreds of processes.
process.env.NODE_COMPILE_CACHE ??= resolvePackagePath('node_modules/.cache/node');
await run();
