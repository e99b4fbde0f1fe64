import { cpSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { resolvePackagePath } from '#libs/common';
import { defineInstallationTests } from './package/installation-tests.ts';
import { runCommand, useProject } from './package/project.ts';

const GENERATED_DIRECTORIES = ['.git', 'node_modules', 'dist', '.steerq', '.data'];

/** A repository of the working tree, so that changes count before they are committed. */
async function createRepository(directory) {
  const repository = join(directory, 'repository');
  cpSync(resolvePackagePath('.'), repository, {
    recursive: true,
    filter: (path) => !GENERATED_DIRECTORIES.includes(basename(path)),
  });
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of ['init', 'add .', 'commit -qm test']) await runCommand(repository, [...git, ...args.split(' ')]);
  return `git+${pathToFileURL(repository).href}`;
}

describe('installed from git', () => {
  defineInstallationTests(useProject(createRepository));
});
