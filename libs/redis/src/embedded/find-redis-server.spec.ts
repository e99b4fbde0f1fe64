import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runCommand } from './run-command.js';

// Package managers are scripts here, so that the tests need no network.
let directory;

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'steerq-find-'));
  mkdirSync(join(directory, 'bin'));
  for (const tool of ['mkfifo', 'mkdir', 'cp']) {
    const path = execFileSync('sh', ['-c', `command -v ${tool}`], { encoding: 'utf8' }).trim();
    symlinkSync(path, join(directory, 'bin', tool));
  }
});

afterEach(() => rmSync(directory, { recursive: true }));

function writeProgram(name, script) {
  writeFileSync(join(directory, 'bin', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return join(directory, 'bin', name);
}

const writeFakeServer = (name, version) => writeProgram(name, `echo "Server v=${version} sha=0"`);
const writeFakeConda = (name) =>
  writeProgram(
    name,
    `echo "$@" >> ${directory}/calls; mkdir -p "$4/bin"; cp ${writeFakeServer('packaged', '8.0.0')} "$4/bin/redis-server"`,
  );
const getCondaPrefix = () => join(directory, 'steerq/redis/env');

function runFindRedisServer() {
  const script = `
    const { findRedisServer } = await import('#libs/redis/embedded');
    process.stdout.write(await findRedisServer().catch((error) => error.constructor.name + ': ' + error.message));`;
  const env = { PATH: join(directory, 'bin'), XDG_CACHE_HOME: directory };
  return runCommand(process.execPath, ['--input-type=module', '-e', script], { env });
}

test('a server on PATH is used, unless it is too old', async () => {
  const valkey = writeFakeServer('valkey-server', '9.1.0');
  writeFakeServer('redis-server', '6.0.16');
  expect(await runFindRedisServer()).toEqual({ stdout: valkey, stderr: '' });

  const redis = writeFakeServer('redis-server', '7.0.15');
  expect(await runFindRedisServer()).toEqual({ stdout: redis, stderr: '' });
});

test('processes that start concurrently fetch one copy from conda-forge, which later ones reuse', async () => {
  writeFakeConda('micromamba');

  const results = [
    ...(await Promise.all([runFindRedisServer(), runFindRedisServer(), runFindRedisServer()])),
    await runFindRedisServer(),
  ];

  expect(results.map(({ stdout }) => stdout)).toEqual(Array(4).fill(`${getCondaPrefix()}/bin/redis-server`));
  expect(results.map(({ stderr }) => stderr).join('')).toBe(
    `Found no Redis on PATH. Getting one from conda-forge into ${directory}/steerq; this happens once.\n`,
  );
  expect(readFileSync(join(directory, 'calls'), 'utf8')).toBe(
    `create -y -p ${getCondaPrefix()} --override-channels -c conda-forge redis-server\n`,
  );
});

test('the next package manager is tried after one fails, and a broken copy is fetched again', async () => {
  writeProgram('micromamba', 'echo offline >&2; exit 1');
  writeFakeConda('conda');
  const first = await runFindRedisServer();
  expect(first.stderr).toMatch(/micromamba could not get it.*\noffline\n/);
  expect(first.stdout).toBe(`${getCondaPrefix()}/bin/redis-server`);

  rmSync(first.stdout);
  expect(await runFindRedisServer()).toEqual(first);
});

test('the server path comes from the Homebrew prefix', async () => {
  mkdirSync(join(directory, 'keg/bin'), { recursive: true });
  writeProgram(
    'brew',
    `case "$*" in
      'install redis') cp ${writeFakeServer('packaged', '8.0.0')} ${directory}/keg/bin/redis-server ;;
      '--prefix redis') echo ${directory}/keg ;;
    esac`,
  );

  expect((await runFindRedisServer()).stdout).toBe(`${directory}/keg/bin/redis-server`);
});

test('when no server can be installed, the error ends in the command to run', async () => {
  expect((await runFindRedisServer()).stdout).toMatch(/^StartError: Found no Redis 7 or later, and no package manager/);

  writeProgram('apt-get', 'exit 100');
  expect((await runFindRedisServer()).stdout).toMatch(
    /^StartError: .*none could be fetched.*\n {2}sudo apt-get install redis-server$/s,
  );
});
