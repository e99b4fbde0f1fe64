import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import JSON5 from 'json5';
import type { z } from 'zod';
import { StartError } from '#libs/common';
import { DEFAULT_AGENT } from '#libs/session';
import type { AgentConfig } from './schemas/agent.schema.js';
import { getAgentConfigs, hasAgent, usesDemoModel } from './agents.js';
import type { Config } from './config.js';
import { expandVariables, applyModelVariables } from './environment.js';
import { formatIssueMessage, formatIssues } from './format-issues.js';
import { findDuplicateKey } from './duplicate-key.js';
import { configSchema } from './schemas/config.schema.js';

export const DEFAULT_CONFIG_FILE = 'steerq.json5';
const MAX_FILE_BYTES = 4 * 2 ** 20;

export interface ConfigSource {
  file?: string;
  /** In place of a file. Its strings are literal, and its paths are relative to the working directory. */
  object?: object;
  env: NodeJS.ProcessEnv;
  /** Edits the input before its variables are expanded. */
  transformInput?: (input: unknown) => unknown;
}

/** Reads the configuration. An invalid one throws a `StartError` that names the key and never shows a value. */
export function loadConfig({ file, object, env, transformInput = (input) => input }: ConfigSource): Config {
  const path = file ?? (!object && existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined);
  const input =
    path === undefined
      ? transformInput(object ?? {})
      : expandVariables(transformInput(parseConfigFile(readConfigFile(path), path)), env);

  const result = validateConfig(applyModelVariables(input, env));
  if (!result.success) {
    throw new StartError(
      `Bad configuration in ${path ?? (object ? 'the option `config`' : 'the environment')}:\n${formatIssues(result.error)}`,
    );
  }

  const config = result.data;
  assertAgentsValid(config);
  if (path ?? object) resolvePaths(config, path ? dirname(path) : '.');
  return config;
}

function resolvePaths(config: Config, configDirectory: string): void {
  for (const agent of [config, ...Object.values(config.agents)]) resolveAgentPaths(agent, configDirectory);
  const { adapters } = config.channels;
  adapters.module &&= resolve(configDirectory, adapters.module);
  resolveStoragePaths(config, configDirectory);
}

function resolveStoragePaths({ archive, redis: { tls } }: Config, configDirectory: string): void {
  if (archive?.directory) archive.directory = resolve(configDirectory, archive.directory);
  for (const file of ['ca', 'cert', 'key'] as const) if (tls[file]) tls[file] = resolve(configDirectory, tls[file]);
}

function assertAgentsValid(config: Config): void {
  for (const [name, agent] of getAgentConfigs(config)) {
    if (name !== DEFAULT_AGENT && usesDemoModel(agent))
      throw new StartError(`Bad configuration: agents.${name}.model is missing.`);
  }
  for (const [name, { agents }] of Object.entries(config.access.keys)) {
    const unknownAgent = agents.find((agent) => !hasAgent(config, agent));
    if (unknownAgent) {
      throw new StartError(`Bad configuration: there is no agent "${unknownAgent}". Set access.keys.${name}.agents.`);
    }
  }
}

function resolveAgentPaths({ runtime, tools }: AgentConfig, configDirectory: string): void {
  runtime.workspace &&= resolve(configDirectory, runtime.workspace);
  // A bare name is resolved on the PATH.
  if (runtime.command?.includes('/')) runtime.command = resolve(configDirectory, runtime.command);
  for (const part of [runtime, tools]) part.module &&= resolve(configDirectory, part.module);
  for (const server of Object.values(tools.mcp))
    if (server.command) server.cwd = resolve(configDirectory, server.cwd ?? '.');
}

function readConfigFile(path: string): string {
  try {
    if (statSync(path).size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`);
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw new StartError(`Cannot read the configuration file ${path}: ${(error as Error).message}`);
  }
}

function parseConfigFile(text: string, path: string): unknown {
  if (!text.trim()) throw new StartError(`${path} is empty. Write {} in it to use the defaults.`);
  let input: unknown;
  try {
    input = JSON5.parse(text);
  } catch (error) {
    // The parser's own message quotes the file, which may hold a secret at that position.
    const { lineNumber, columnNumber } = error as { lineNumber: number; columnNumber: number };
    throw new StartError(`${path} is not valid JSON5: see line ${lineNumber}, column ${columnNumber}.`);
  }
  const duplicate = findDuplicateKey(text);
  if (!duplicate) return input;
  const key = JSON.stringify(duplicate.key);
  throw new StartError(`${path} has the key ${key} twice in one object: see line ${duplicate.line}. Merge the two.`);
}

/** A variable can only fill a string, so digits in a string count as a number where the schema expects one. */
function validateConfig(input: unknown): z.ZodSafeParseResult<Config> {
  type Node = Record<PropertyKey, unknown>;
  for (const issue of configSchema.safeParse(input).error?.issues ?? []) {
    if (issue.code !== 'invalid_type' || issue.expected !== 'number') continue;
    const parent = issue.path.slice(0, -1).reduce((node, key) => node[key] as Node, input as Node);
    const key = issue.path.at(-1)!;
    if (typeof parent[key] === 'string' && /^\s*\d+\s*$/.test(parent[key])) parent[key] = Number(parent[key]);
  }
  return configSchema.safeParse(input, { error: formatIssueMessage });
}
