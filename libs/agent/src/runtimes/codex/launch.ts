import { execFile, spawn } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { symlink, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { formatInstallHint, getProxyEnvironment, StartError } from '#libs/common';
import type { AgentConfig } from '#libs/config';
import { AppServer } from './app-server.js';
import { formatConfigFile } from './config-file.js';
import { createCodexHome, removeCodexHome } from './home.js';
import { removeCatalogTools, buildServerSettings, type ModelCatalog } from './settings.js';

const MIN_VERSION = '0.177.4';
const TESTED_VERSION = '0.182.0';
const INSTALL_HINT = formatInstallHint([`@openai/codex@${TESTED_VERSION}`]);
const INHERITED_VARIABLE_PATTERN = /^(LANG|TZ|SSL_CERT_(FILE|DIR)|SYSTEMROOT)$/i;
const PROBE_LIMITS = { timeout: 60_000, maxBuffer: 64 * 2 ** 20 };

/** Starts an app-server for an agent. It throws a `StartError` that says what to do. */
export async function launchAppServer(agent: AgentConfig): Promise<AppServer> {
  const { command = 'codex', workspace } = agent.runtime;
  if (workspace && !statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) {
    throw new StartError(`runtime.workspace is not a directory: ${workspace}`);
  }
  const home = await createCodexHome(workspace);
  try {
    const catalogPath = join(home, 'models.json');
    const { commandLine, file, secrets } = buildServerSettings(agent, catalogPath);
    const options = { cwd: home, env: buildEnvironment(home) };
    const runCodex = async (...args: string[]): Promise<string> =>
      (await promisify(execFile)(command, args, { ...options, ...PROBE_LIMITS })).stdout;
    await assertSupportedVersion(command, runCodex('--version'));
    if (!agent.model && !agent.runtime.config?.model_provider) await linkAuthFile(home);

    const bundledCatalog = JSON.parse(await runCodex('debug', 'models', '--bundled')) as ModelCatalog;
    await writeFile(catalogPath, JSON.stringify(removeCatalogTools(bundledCatalog, workspace)));
    await writeFile(join(home, 'config.toml'), formatConfigFile(file), { mode: 0o600 });

    // Strict, so that a safety setting which this version does not know stops the start.
    const args = [
      'app-server',
      '--strict-config',
      ...Object.entries(commandLine).flatMap(([key, value]) => ['-c', `${key}=${JSON.stringify(value)}`]),
    ];
    // Detached, so that Ctrl-C reaches only the worker, which first releases its runs. It exits when its input closes.
    const child = spawn(command, args, { ...options, env: { ...options.env, ...secrets }, detached: true });
    const server = new AppServer(child, () => removeCodexHome(home));
    await server.initializeConnection();
    return server;
  } catch (error) {
    await removeCodexHome(home);
    if (error instanceof StartError) throw error;
    throw new StartError(`Codex did not start. steerq is tested with ${TESTED_VERSION}.\n${(error as Error).message}`);
  }
}

/** Inherits only locale, proxy and certificate variables. PATH also finds a Codex that is installed beside steerq. */
function buildEnvironment(home: string): NodeJS.ProcessEnv {
  const inheritedEntries = Object.entries(process.env).filter(([name]) => INHERITED_VARIABLE_PATTERN.test(name));
  const packageBins = createRequire(import.meta.url)
    .resolve.paths('codex')!
    .map((modules) => join(modules, '.bin'));
  const path = [process.env.PATH, dirname(process.execPath), ...packageBins.filter((bin) => existsSync(bin))];
  return {
    ...Object.fromEntries(inheritedEntries),
    ...getProxyEnvironment(),
    PATH: path.filter(Boolean).join(delimiter),
    HOME: home,
    CODEX_HOME: home,
  };
}

async function assertSupportedVersion(command: string, output: Promise<string>): Promise<void> {
  const versionOutput = await output.catch(({ code }: NodeJS.ErrnoException) => {
    const reason = code === 'ENOENT' ? 'was not found' : `could not be run (${code})`;
    throw new StartError(`The Codex runtime needs Codex, but "${command}" ${reason}. ${INSTALL_HINT}`);
  });
  const version = /^codex-cli (\S+)/.exec(versionOutput)?.[1];
  if (version && version.localeCompare(MIN_VERSION, 'en', { numeric: true }) >= 0) return;
  const actual = version ? `is version ${version}` : 'is not Codex';
  throw new StartError(
    `The Codex runtime needs Codex ${MIN_VERSION} or later, but "${command}" ${actual}. ${INSTALL_HINT}`,
  );
}

/** A link, not a copy: Codex renews its tokens in place, and the user's own Codex needs the new ones. */
async function linkAuthFile(home: string): Promise<void> {
  const authPath = resolve(process.env.CODEX_HOME ?? join(homedir(), '.codex'), 'auth.json');
  if (!existsSync(authPath)) {
    throw new StartError(
      `The Codex runtime needs a model or a login, and ${authPath} does not exist. Set model, or run: codex login`,
    );
  }
  await symlink(authPath, join(home, 'auth.json'));
}
