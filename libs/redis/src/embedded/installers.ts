import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runCommand } from './run-command.js';

export interface Installer {
  /** The package manager that must be on PATH. */
  program: string;
  source: string;
  /** The command that installs Redis system-wide, for error messages. */
  installCommand: string;
  /** Installs a server into the empty `directory`, and resolves to its path. */
  installServer(directory: string): Promise<string>;
}

export const INSTALL_TIMEOUT_MS = 600_000;

const runPackageManager = (program: string, args: string[]): Promise<{ stdout: string }> =>
  runCommand(program, args, {
    timeout: INSTALL_TIMEOUT_MS,
    maxBuffer: Infinity,
    env: {
      ...process.env,
      CONDA_NOTIFY_OUTDATED_CONDA: 'false',
      HOMEBREW_NO_ANALYTICS: '1',
      HOMEBREW_NO_AUTO_UPDATE: '1',
    },
  });

const createCondaInstaller = (program: string): Installer => ({
  program,
  source: 'conda-forge',
  installCommand: `${program} install -c conda-forge redis-server`,
  async installServer(directory: string): Promise<string> {
    const prefix = join(directory, 'env');
    await runPackageManager(program, [
      'create',
      '-y',
      '-p',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
      'redis-server',
    ]);
    return join(prefix, 'bin/redis-server');
  },
});

const UNPACKED_LAUNCHER = `#!/bin/sh
root=\${0%/*}/root
for lib in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do
  export LD_LIBRARY_PATH="$lib\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$root/usr/bin/redis-server" "$@"
`;

/**
 * Unpacks packages into `directory`/root, with whatever they need that the system lacks.
 * Unlike installing them, this needs no root and registers no service.
 */
export async function unpackWithApt(directory: string, packages: string[]): Promise<void> {
  const aptDirectory = join(directory, 'apt');
  const archives = join(aptDirectory, 'archives');
  const lists = join(aptDirectory, 'lists');
  for (const path of [archives, lists]) await mkdir(join(path, 'partial'), { recursive: true });

  const runAptGet = (...args: string[]): Promise<unknown> =>
    runPackageManager('apt-get', ['-y', '-o', 'Debug::NoLocking=true', '-o', `Dir::Cache=${aptDirectory}`, ...args]);
  const downloadArgs = ['install', '--download-only', '--no-install-recommends', '--reinstall'];
  try {
    await runAptGet(...downloadArgs, ...packages);
  } catch {
    // The system's package lists are empty or outdated, and only root may refresh those.
    const privateListsArgs = ['-o', `Dir::State::Lists=${lists}`];
    await runAptGet(...privateListsArgs, 'update');
    await runAptGet(...privateListsArgs, ...downloadArgs, ...packages);
  }

  for (const name of await readdir(archives)) {
    if (name.endsWith('.deb'))
      await runCommand('dpkg-deb', ['--extract', join(archives, name), join(directory, 'root')]);
  }
  await rm(aptDirectory, { recursive: true });
}

const aptInstaller: Installer = {
  program: 'apt-get',
  source: "the system's apt sources",
  installCommand: 'sudo apt-get install redis-server',
  async installServer(directory: string): Promise<string> {
    await unpackWithApt(directory, ['redis-server', 'redis-tools']);
    const launcher = join(directory, 'redis-server');
    await writeFile(launcher, UNPACKED_LAUNCHER, { mode: 0o755 });
    return launcher;
  },
};

/** Homebrew has no private prefix, but it starts no service unless asked. */
const homebrewInstaller: Installer = {
  program: 'brew',
  source: 'Homebrew',
  installCommand: 'brew install redis',
  async installServer(): Promise<string> {
    await runPackageManager('brew', ['install', 'redis']);
    const { stdout } = await runPackageManager('brew', ['--prefix', 'redis']);
    return join(stdout.trim(), 'bin/redis-server');
  },
};

export const INSTALLERS = [
  createCondaInstaller('micromamba'),
  createCondaInstaller('mamba'),
  createCondaInstaller('conda'),
  aptInstaller,
  homebrewInstaller,
];
