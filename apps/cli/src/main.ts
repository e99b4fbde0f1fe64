#!/usr/bin/env node
// Nothing that could fail to load on an old Node is imported before the version is checked.
import { createRequire } from 'node:module';

const manifest = createRequire(import.meta.url)('steerq/package.json') as {
  version: string;
  engines: { node: string };
};
const minimumNodeVersion = manifest.engines.node.replace('>=', '');

if (process.versions.node.localeCompare(minimumNodeVersion, 'en', { numeric: true }) < 0) {
  console.error(`steerq: needs Node ${minimumNodeVersion} or later, and this is ${process.versions.node}.`);
  process.exit(1);
}

const { runMain } = await import('#libs/common');
await runMain(async () => (await import('./program.js')).createProgram(manifest.version).parseAsync());
