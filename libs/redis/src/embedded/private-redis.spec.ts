import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { StartError } from '#libs/common';
import { startPrivateRedis } from './private-redis.js';

let directory;
let cleanups;

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), `steerq "it's" $odd `));
  cleanups = [];
});

afterEach(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
  rmSync(directory, { recursive: true });
});

async function startRedis() {
  const redis = await startPrivateRedis(directory);
  cleanups.push(() => redis.stop());
  return redis;
}

function connectClient(url) {
  const client = new Redis(url, { retryStrategy: null, enableReadyCheck: false, disconnectTimeout: 0 }).on(
    'error',
    () => {},
  );
  cleanups.push(() => client.disconnect());
  return client;
}

/** A process that owns the Redis, in a process group of its own as a terminal's foreground job is. */
async function startOwner() {
  const script = `
    const { startPrivateRedis } = await import('#libs/redis/embedded');
    process.on('SIGINT', () => console.log('interrupted'));
    console.log((await startPrivateRedis(process.argv[1])).url);`;
  const owner = spawn(process.execPath, ['--input-type=module', '-e', script, directory], { detached: true });
  cleanups.push(() => owner.kill('SIGKILL'));
  const [line] = await once(owner.stdout, 'data');
  return { owner, url: String(line).trim() };
}

test('syncs every write, evicts nothing and listens on loopback', async () => {
  const client = connectClient((await startRedis()).url);
  const expectedSettings = {
    appendonly: 'yes',
    appendfsync: 'always',
    'maxmemory-policy': 'noeviction',
    hz: '100',
    bind: '127.0.0.1',
  };
  for (const [name, value] of Object.entries(expectedSettings)) {
    expect(Object.values(await client.config('GET', name)).at(-1)).toBe(value);
  }
});

test('needs a password, which is on no command line and in no file that others can read', async () => {
  const { url } = await startRedis();
  const { password, host } = new URL(url);

  await expect(connectClient(`redis://${host}`).get('key')).rejects.toThrow(/NOAUTH/);
  expect(execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' })).not.toContain(password);
  expect(readFileSync(join(directory, 'redis/url'), 'utf8')).toBe(url);
  const modes = ['redis', 'redis/url', 'redis/redis.conf'].map((path) => statSync(join(directory, path)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);
});

test('its URL has a user name that AUTH accepts, as `redis-cli -u` requires', async () => {
  const { url } = await startRedis();
  const { username, password } = new URL(url);

  expect(await connectClient(url).call('AUTH', username, password)).toBe('OK');
});

test('only its user can read its data, even in a directory that already existed', async () => {
  mkdirSync(join(directory, 'redis'));
  chmodSync(join(directory, 'redis'), 0o755);
  await startRedis();

  const paths = ['redis', 'redis/appendonlydir', 'redis/appendonlydir/appendonly.aof.1.incr.aof'];
  expect(paths.map((path) => statSync(join(directory, path)).mode & 0o777)).toEqual([0o700, 0o700, 0o600]);
});

test('keeps its data and password out of the git repository that it is started in', async () => {
  await startRedis();
  const runGit = (...args) => execFileSync('git', args, { cwd: directory, encoding: 'utf8', stdio: 'pipe' });
  runGit('init');
  expect(runGit('status', '--porcelain')).toBe('');
});

test('keeps its data between starts', async () => {
  const first = await startRedis();
  await connectClient(first.url).set('key', 'kept');
  await first.stop();

  expect(await connectClient((await startRedis()).url).get('key')).toBe('kept');
});

test('of several starts on one directory, one runs and the others fail with the cause', async () => {
  const results = await Promise.allSettled([startRedis(), startRedis(), startRedis(), startRedis()]);

  const errors = results.filter(({ status }) => status === 'rejected').map(({ reason }) => reason);
  expect(errors).toHaveLength(3);
  for (const error of errors) {
    expect(error).toBeInstanceOf(StartError);
    expect(error.message).toContain(`Another steerq is already using ${directory}`);
  }
  expect(await connectClient(readFileSync(join(directory, 'redis/url'), 'utf8')).ping()).toBe('PONG');
});

test('outlives a Ctrl-C, stops when its owner is killed, and starts again at once with its data', async () => {
  const { owner, url } = await startOwner();
  const client = connectClient(url);

  process.kill(-owner.pid!, 'SIGINT');
  await once(owner.stdout, 'data');
  await client.set('key', 'kept');

  const closed = new Promise((resolve) => client.once('end', resolve));
  owner.kill('SIGKILL');
  const next = await startRedis();
  await closed;
  expect(await connectClient(next.url).get('key')).toBe('kept');
  expect(readdirSync(join(directory, 'redis/lock'))).toHaveLength(1);
});

test("corrupt data fails the start with Redis's own log lines", async () => {
  await (await startRedis()).stop();
  writeFileSync(join(directory, 'redis/appendonlydir/appendonly.aof.1.incr.aof'), 'not a command\r\n');

  await expect(startRedis()).rejects.toThrow(/did not start:.*Bad file format/s);
  expect(readdirSync(join(directory, 'redis/lock'))).toEqual([]);
});

test('the error names a data directory that cannot be created', async () => {
  writeFileSync(join(directory, 'file'), '');

  await expect(startPrivateRedis(join(directory, 'file'))).rejects.toThrow(
    /^Cannot keep data in .*file\/redis: ENOTDIR/,
  );
});
