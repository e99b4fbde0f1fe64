// Each app-server gets a CODEX_HOME of its own, with none of the user's settings, plugins or threads.
import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { homedir, hostname, tmpdir } from 'node:os';
import { join } from 'node:path';

const DIRECTORY_PREFIX = `steerq-codex-${hostname()}-`;

/** With a workspace it is not under the temporary directory, which the shell may write to. */
export async function createCodexHome(workspace?: string): Promise<string> {
  const parentDirectory = workspace
    ? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'steerq')
    : tmpdir();
  await mkdir(parentDirectory, { recursive: true });
  const orphanedNames = (await readdir(parentDirectory)).filter(isOrphanedHome);
  await Promise.all(orphanedNames.map((name) => removeCodexHome(join(parentDirectory, name))));
  return mkdtemp(join(parentDirectory, `${DIRECTORY_PREFIX}${process.pid}-`));
}

/** Ignores errors, because a later start retries the removal. */
export const removeCodexHome = (home: string): Promise<void> =>
  rm(home, { recursive: true, force: true }).catch(() => {});

/** Whether the directory `name` belongs to a worker process of this host that no longer exists. */
function isOrphanedHome(name: string): boolean {
  if (!name.startsWith(DIRECTORY_PREFIX)) return false;
  try {
    return !process.kill(Number.parseInt(name.slice(DIRECTORY_PREFIX.length)), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
