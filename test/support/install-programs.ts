// The servers and tools that some specs need. Each is fetched on first use, into the cache that Redis is kept in.
import { spawnSync } from 'node:child_process';
import { mkdir, readlink, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { acquireLock, INSTALL_TIMEOUT_MS, INSTALLERS, runCommand } from '#libs/redis/embedded';

const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'steerq', 'test-programs');

export const isOnPath = (program: string) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0;
export const conda = ['micromamba', 'mamba', 'conda'].find(isOnPath);

export const installFromCondaForge = (name: string, program = name) =>
  installOnce(name, async (dir) => {
    const env = { ...process.env, CONDA_NOTIFY_OUTDATED_CONDA: 'false' };
    const args = ['create', '-y', '-p', join(dir, 'env'), '--override-channels', '-c', 'conda-forge', name];
    await runCommand(conda ?? 'micromamba', args, { env, maxBuffer: Infinity });
    return join(dir, 'env/bin', program);
  });

/** Redis 7.0 on Debian 12 and Ubuntu 24.04. */
export const installSystemRedis = () =>
  installOnce('apt-redis', (dir) => INSTALLERS.find(({ program }) => program === 'apt-get')!.installServer(dir));

async function installOnce(name: string, install: (dir: string) => Promise<string>): Promise<string> {
  const dir = join(CACHE, name);
  // Made last, so that a copy that was cut short is never used.
  const link = join(dir, 'ready');
  const lock = await acquireLock(`${dir}.lock`, INSTALL_TIMEOUT_MS);
  try {
    return await readlink(link);
  } catch {
    await rm(dir, { recursive: true, force: true });
    await mkdir(dir);
    await symlink(await install(dir), link);
    return await readlink(link);
  } finally {
    lock?.release();
  }
}
