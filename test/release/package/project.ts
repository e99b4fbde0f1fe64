// steerq as a user gets it: installed into a project of their own, by the system's npm.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { resolvePackagePath } from '#libs/common';
import { findRedisServer } from '#libs/redis/embedded';
import { TestProcess } from '../../support/index.ts';

export const OK = { code: 0, signal: null };
export const INSTALL_TIMEOUT_MS = 900_000;
/** What `npm test` passes down would make npm take the checkout for the project. */
const CHECKOUT_VARIABLES = /^(STEERQ_|INIT_CWD$|NODE_ENV$|npm_(?!config_(registry|cache|userconfig|cafile|\w*proxy)$))/;
const GENERATED_NAMES = ['node_modules', 'package-lock.json', 'dist', '.steerq'];

const systemPath = process.env.PATH.split(delimiter).filter((directory) => !directory.includes('node_modules'));
const started = [];
let redisDirectory;

export const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
export const createEnvironment = () => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !CHECKOUT_VARIABLES.test(name))),
  PATH: [dirname(process.execPath), ...systemPath, redisDirectory].join(delimiter),
  npm_config_update_notifier: 'false',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
});

export async function runCommand(cwd, [command, ...args]) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: createEnvironment() }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** `npm test` has built already, and another build would pull dist/ from under the other specs. */
export async function packTarball(directory) {
  const name = await runCommand(resolvePackagePath('.'), [
    'npm',
    'pack',
    '--ignore-scripts',
    '--pack-destination',
    directory,
  ]);
  return join(directory, name.trim());
}

/**
 * A project with the package that `createSource` specifies, for the tests of one file. Returns its directory.
 * It is empty, or a copy of `templateDirectory` without what that has installed and built.
 */
export function useProject(
  createSource: (temporaryDirectory: string) => Promise<string>,
  templateDirectory?: string,
): string {
  const temporaryDirectory = realpathSync(mkdtempSync(join(tmpdir(), 'steerq-package-')));
  // The space checks that paths are quoted.
  const project = join(temporaryDirectory, 'my project');
  beforeAll(async () => {
    redisDirectory = dirname(await findRedisServer());
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }');
    const filter = (path) => !GENERATED_NAMES.includes(basename(path));
    if (templateDirectory) cpSync(templateDirectory, project, { recursive: true, filter });
    await runCommand(project, ['npm', 'install', await createSource(temporaryDirectory)]);
  }, INSTALL_TIMEOUT_MS);
  afterEach(() => Promise.all(started.splice(0).map((program) => program.kill())));
  afterAll(() => rmSync(temporaryDirectory, { recursive: true, maxRetries: 5 }));
  return project;
}

/** The installed command, in a new directory of a project. */
export function createWorkspace(project) {
  const cwd = mkdtempSync(join(project, 'work-'));
  const steerq = (args, env) => {
    const options = { cwd, env: { ...createEnvironment(), ...env } };
    started.push(new TestProcess(join(project, 'node_modules/.bin/steerq'), args, options));
    return started.at(-1);
  };
  const serve = async (env) => {
    const service = steerq(['serve', '--port', '0'], env);
    return { service, url: (await service.waitForOutput(/listening on (\S+)\n/))[1] };
  };
  return { cwd, steerq, serve };
}
