import { existsSync } from 'node:fs';
import { mkdir, readlink, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { StartError } from '#libs/common';
import { INSTALL_TIMEOUT_MS, INSTALLERS, type Installer } from './installers.js';
import { acquireLock } from './lock.js';
import { runCommand } from './run-command.js';

const MIN_MAJOR_VERSION = 7;

/** The path of a Redis or Valkey server: one on PATH, else a private copy, which is fetched the first time. */
export const findRedisServer = async (): Promise<string> =>
  (await findInstalledRedisServer()) ?? fetchServer(getCacheDirectory());

export async function findInstalledRedisServer(): Promise<string | undefined> {
  for (const server of [...findOnPath('redis-server'), ...findOnPath('valkey-server')]) {
    if (await isUsableServer(server)) return server;
  }
  return findCachedServer(getCacheDirectory());
}

const getCacheDirectory = (): string => resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'steerq');

const findOnPath = (program: string): string[] =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((directory) => resolve(directory, program))
    .filter(existsSync);

const isUsableServer = (server: string): Promise<boolean> =>
  runCommand(server, ['--version']).then(
    ({ stdout }) => Number(/ v=(\d+)/.exec(stdout)?.[1]) >= MIN_MAJOR_VERSION,
    () => false,
  );

/** The link is created last, so an interrupted installation is never used. */
const getLinkPath = (cacheDirectory: string): string => join(cacheDirectory, 'current');

async function findCachedServer(cacheDirectory: string): Promise<string | undefined> {
  const server = await readlink(getLinkPath(cacheDirectory)).catch(() => undefined);
  return server && (await isUsableServer(server)) ? server : undefined;
}

async function fetchServer(cacheDirectory: string): Promise<string> {
  const installers = INSTALLERS.filter(({ program }) => findOnPath(program).length > 0);
  if (installers.length === 0) throw createNotFoundError('and no package manager that steerq knows is on PATH');

  using lock = await acquireLock(join(cacheDirectory, 'lock'), INSTALL_TIMEOUT_MS).catch((error: Error) => {
    throw createNotFoundError(`and a copy cannot be kept in ${cacheDirectory} (${error.message})`, installers.at(-1));
  });
  if (!lock)
    throw createNotFoundError(`and another process is still fetching one into ${cacheDirectory}`, installers.at(-1));

  // The previous holder of the lock may have installed one.
  const cachedPath = await findCachedServer(cacheDirectory);
  if (cachedPath) return cachedPath;
  for (const installer of installers) {
    console.error(
      `Found no Redis on PATH. Getting one from ${installer.source} into ${cacheDirectory}; this happens once.`,
    );
    try {
      return await installServer(installer, cacheDirectory);
    } catch (error) {
      console.error(`${installer.program} could not get it. ${(error as Error).message.trim()}`);
    }
  }
  throw createNotFoundError('and none could be fetched', installers.at(-1));
}

async function installServer(installer: Installer, cacheDirectory: string): Promise<string> {
  const directory = join(cacheDirectory, 'redis');
  for (const stalePath of [getLinkPath(cacheDirectory), directory])
    await rm(stalePath, { recursive: true, force: true });
  await mkdir(directory);
  const server = await installer.installServer(directory);
  if (!(await isUsableServer(server)))
    throw new Error(`Its Redis does not run here, or is older than ${MIN_MAJOR_VERSION}.`);
  await symlink(server, getLinkPath(cacheDirectory));
  return server;
}

function createNotFoundError(cause: string, installer?: Installer): StartError {
  const defaultCommand = process.platform === 'darwin' ? 'brew install redis' : 'sudo apt-get install redis-server';
  return new StartError(
    `Found no Redis ${MIN_MAJOR_VERSION} or later, ${cause}.\n` +
      `Set STEERQ_REDIS_URL to a running Redis, or install one:\n  ${installer?.installCommand ?? defaultCommand}`,
  );
}
