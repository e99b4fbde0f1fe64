import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { cpus, networkInterfaces } from 'node:os';
import { parseArgs } from 'node:util';
import { Bench } from './bench.ts';

const { values, positionals } = parseArgs({ allowPositionals: true, options: { quick: { type: 'boolean' } } });
const files = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace(/\.ts$/, ''));
// `peers` runs first, because later suites use its results as thresholds.
const suites = ['peers', ...files.filter((name) => name !== 'peers')];

const unknown = positionals.filter((name) => !suites.includes(name));
if (unknown.length > 0) {
  console.error(`No suite is named ${unknown.join(', ')}. The suites: ${suites.join(', ')}.`);
  process.exit(2);
}

// Restate's update check cannot be disabled, so everything runs in a network namespace with only loopback.
if (Object.values(networkInterfaces()).some((addresses) => addresses!.some(({ internal }) => !internal))) {
  const script = 'ip link set lo up && exec "$@"';
  const { status, error } = spawnSync('unshare', ['-rn', 'sh', '-c', script, '-', ...process.argv], {
    stdio: 'inherit',
  });
  if (error) console.error(`The benchmark needs Linux, with unshare and ip: ${error.message}`);
  process.exit(status ?? 1);
}

console.log(`${cpus().length} × ${cpus()[0]!.model}, Node ${process.versions.node}`);
for (const name of suites.filter((each) => positionals.length === 0 || positionals.includes(each))) {
  console.log(`\n## ${name}`);
  const bench = new Bench(values.quick ?? false);
  try {
    await (await import(`./suites/${name}.ts`)).default(bench);
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  await bench.stopAll();
}
process.exit();
