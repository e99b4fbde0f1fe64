// This installation of steerq: its location, and which optional packages it can import.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { StartError } from './start.error.js';

const require = createRequire(import.meta.url);

export const readManifest = (): { version: string; peerDependencies: Record<string, string> } =>
  require('steerq/package.json');

/** The absolute path of a file that ships with steerq. */
export const resolvePackagePath = (path: string): string => join(dirname(require.resolve('steerq/package.json')), path);

/** Says how to install packages, given as `name@range`, where this installation resolves them. */
export function formatInstallHint(packages: string[]): string {
  const packageDirectory = resolvePackagePath('.');
  const projectDirectory =
    basename(dirname(packageDirectory)) === 'node_modules' ? dirname(dirname(packageDirectory)) : packageDirectory;
  const quotedSpecs = packages.map((spec) => `"${spec}"`).join(' ');
  // npm's global directory belongs to no project.
  return existsSync(join(projectDirectory, 'package.json'))
    ? `In ${projectDirectory}, run:\n  npm install ${quotedSpecs}`
    : `Run:\n  npm install -g ${quotedSpecs}`;
}

/** Throws a `StartError` unless these optional peer dependencies are installed. */
export function assertPackagesInstalled(feature: string, names: string[], disableHint?: string): void {
  const missingNames = names.filter((name) => !isInstalled(name));
  if (missingNames.length === 0) return;
  const { peerDependencies } = readManifest();
  const installHint = formatInstallHint(missingNames.map((name) => `${name}@${peerDependencies[name]}`));
  throw new StartError(`${feature} needs an optional install. ${installHint}${disableHint ? `\n${disableHint}` : ''}`);
}

function isInstalled(name: string): boolean {
  try {
    return !!import.meta.resolve(name);
  } catch {
    return false;
  }
}
