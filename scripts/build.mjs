// Runs `nest build`, then adds what Nest does not compile: the console, the API documentation and the templates.
import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { buildAssets } from './build-assets.mjs';
import { buildConsole } from './build-console.mjs';

const { status } = spawnSync(process.execPath, ['node_modules/@nestjs/cli/bin/nest.js', 'build'], { stdio: 'inherit' });
if (status !== 0) process.exit(1);
await buildAssets();
await buildConsole();
chmodSync('dist/apps/cli/src/main.js', 0o755);
