// The entry point of a `ServerProcess`. Starts the server with the default configuration, and ignores the user's.
import { fileURLToPath } from 'node:url';
import { startServer } from '#apps/server';
import { StartError, type ProcessRole } from '#libs/common';
import { configSchema } from '#libs/config';

process.on('disconnect', () => process.exit());

const baseUrl = process.env.DEMO_MODEL_URL;
const config = configSchema.parse({
  tools: { module: fileURLToPath(new URL('./slow-tool.js', import.meta.url)) },
  ...(baseUrl && { runtime: { kind: 'codex' }, model: { baseUrl, name: 'demo' } }),
});

try {
  const role = process.argv[2] as ProcessRole;
  const { url } = await startServer({
    role,
    config,
    host: '127.0.0.1',
    port: 0,
    redisUrl: process.env.STEERQ_REDIS_URL!,
  });
  process.send!(url);
} catch (error) {
  console.error(error instanceof StartError ? error.message : error);
  process.exit(1);
}
