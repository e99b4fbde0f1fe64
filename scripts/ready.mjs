// Brings a checkout to where it can run: installs missing dependencies and builds changed sources.
// It runs before anything is installed, on whichever Node the machine has.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

// A build makes this file executable as its last step.
const ENTRY = 'dist/apps/cli/src/main.js';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function runStep(description, command, args) {
  console.error(`${description}...`);
  // Progress goes to stderr, because stdout belongs to the command that follows.
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`${description} failed. ${error?.message ?? ''}`);
  process.exit(1);
}

function isInstalled() {
  const { dependencies, peerDependencies, devDependencies } = readJson('package.json');
  const locked = readJson('package-lock.json').packages;
  const isCurrent = (dir) =>
    existsSync(`${dir}/package.json`) && readJson(`${dir}/package.json`).version === locked[dir]?.version;
  return Object.keys({ ...dependencies, ...peerDependencies, ...devDependencies }).every((name) =>
    isCurrent(`node_modules/${name}`),
  );
}

function isBuilt() {
  const entry = statSync(ENTRY, { throwIfNoEntry: false });
  if (!entry || !(entry.mode & 0o100)) return false;
  // Directories are among the inputs, so that a deleted file counts as a change.
  const inputs = ['apps', 'libs', 'scripts']
    .flatMap((dir) => [dir, ...readdirSync(dir, { recursive: true }).map((path) => join(dir, path))])
    .filter((path) => !path.endsWith('.spec.ts'))
    .concat('package-lock.json', 'tsconfig.json', 'tsconfig.build.json', 'tsconfig.emit.json', 'nest-cli.json');
  return inputs.every((path) => statSync(path).mtimeMs <= entry.mtimeMs);
}

const minimumNodeVersion = Number(readJson('package.json').engines.node.replace('>=', ''));
if (Number.parseInt(process.versions.node) < minimumNodeVersion) {
  console.error(`steerq: needs Node ${minimumNodeVersion} or later, and this is ${process.versions.node}.`);
  process.exit(1);
}
if (!isInstalled()) {
  const quietFlags = ['--no-audit', '--no-fund', '--no-update-notifier', '--loglevel=error'];
  runStep('Installing dependencies', 'npm', ['install', '--include=dev', ...quietFlags]);
}
if (!isBuilt()) runStep('Building', process.execPath, ['scripts/build.mjs']);
