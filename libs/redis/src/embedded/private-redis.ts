import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmod, mkdir, rm, writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { StartError } from '#libs/common';
import { findRedisServer } from './find-redis-server.js';
import { acquireLock, type Lock } from './lock.js';

export interface PrivateRedis {
  /** Includes the password. */
  url: string;
  /** Resolves with Redis's last log lines once it has exited, for whatever reason. */
  exited: Promise<string>;
  stop(): Promise<void>;
}

/** Long enough for the Redis of a steerq that was just killed to finish. */
const LOCK_TIMEOUT_MS = 3_000;
const STOP_TIMEOUT_MS = 10_000;
const MAX_PORT_ATTEMPTS = 5;
const MAX_LOG_LINES = 8;

// The shell becomes Redis, and leaves behind a watcher that signals it when stdin closes.
// The kernel closes stdin however steerq ends, even by kill -9.
const RUN_UNTIL_STDIN_CLOSES = `
umask 077
exec 2>&1 4<&0
(read _ <&4; kill -TERM 0) >/dev/null 2>&1 3<&- &
exec "$0" ./redis.conf 4<&-`;

/** Starts a password-protected Redis on loopback that keeps its data in `dataDirectory` and ends with this process. */
export async function startPrivateRedis(dataDirectory: string): Promise<PrivateRedis> {
  const serverPath = await findRedisServer();
  const redisDirectory = resolve(dataDirectory, 'redis');
  const urlFile = join(redisDirectory, 'url');
  const lock = await lockDirectory(redisDirectory, urlFile);
  try {
    const redis = await launchOnFreePort(serverPath, redisDirectory, lock);
    await writeFile(urlFile, redis.url, { mode: 0o600 });
    const exited = redis.exited.finally(async () => {
      await rm(urlFile, { force: true });
      lock.release();
    });
    return {
      url: redis.url,
      exited,
      async stop(): Promise<void> {
        await redis.stop();
        await exited;
      },
    };
  } catch (error) {
    lock.release();
    throw error;
  }
}

async function lockDirectory(redisDirectory: string, urlFile: string): Promise<Lock> {
  let lock: Lock | undefined;
  try {
    await mkdir(redisDirectory, { recursive: true, mode: 0o700 });
    // It may have existed already, with another mode.
    await chmod(redisDirectory, 0o700);
    // By default the directory is inside a project, and it holds conversations and a password.
    await writeFile(join(redisDirectory, '.gitignore'), '*\n');
    lock = await acquireLock(join(redisDirectory, 'lock'), LOCK_TIMEOUT_MS);
  } catch (error) {
    throw new StartError(
      `Cannot keep data in ${redisDirectory}: ${(error as Error).message}\nSet STEERQ_DATA_DIR to another.`,
    );
  }
  if (lock) return lock;
  throw new StartError(
    `Another steerq is already using ${redisDirectory}.\n` +
      `Stop it, set STEERQ_DATA_DIR to another directory, or join it: set STEERQ_REDIS_URL to the URL in ${urlFile}`,
  );
}

async function launchOnFreePort(serverPath: string, redisDirectory: string, lock: Lock): Promise<PrivateRedis> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await launchServer(serverPath, redisDirectory, lock);
    } catch (error) {
      // Redis cannot choose a port itself, and another program may take this one before Redis binds it.
      if (attempt === MAX_PORT_ATTEMPTS || !/Address (already )?in use/.test((error as Error).message)) throw error;
    }
  }
}

async function launchServer(serverPath: string, redisDirectory: string, lock: Lock): Promise<PrivateRedis> {
  const port = await findFreePort();
  const password = randomBytes(24).toString('hex');
  await writeFile(join(redisDirectory, 'redis.conf'), formatRedisConfig(port, password), { mode: 0o600 });

  // Its own process group keeps a terminal's Ctrl-C from reaching it while steerq still has to write.
  const child = spawn('/bin/sh', ['-c', RUN_UNTIL_STDIN_CLOSES, serverPath], {
    cwd: redisDirectory,
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore', lock.fd],
  });
  const logLines: string[] = [];
  const exited = once(child, 'close').then(() => logLines.join('\n'));
  await new Promise<void>((resolveReady, reject) => {
    createInterface(child.stdout!).on('line', (line) => {
      if (logLines.push(line) > MAX_LOG_LINES) logLines.shift();
      if (line.includes('Ready to accept connections')) resolveReady();
    });
    exited.then(
      (lines) => reject(new StartError(`The private Redis in ${redisDirectory} did not start:\n${lines}`)),
      reject,
    );
  });

  return {
    // Without a user name, `redis-cli -u` sends an empty one, which Redis rejects.
    url: `redis://default:${password}@127.0.0.1:${port}`,
    exited,
    async stop(): Promise<void> {
      child.kill('SIGTERM');
      // Redis does not exit while it cannot write to its disk. Every acknowledged write is synced already.
      const killTimer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
      await exited;
      clearTimeout(killTimer);
    },
  };
}

const formatRedisConfig = (port: number, password: string): string => `# steerq rewrites this file at each start.
bind 127.0.0.1
port ${port}
requirepass ${password}
save ""
appendonly yes
appendfsync always
maxmemory-policy noeviction
# Delayed jobs wake on this clock.
hz 100
`;

async function findFreePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}
