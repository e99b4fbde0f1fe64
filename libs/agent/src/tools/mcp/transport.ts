import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { Transport } from '@modelcontextprotocol/client';
import { DEFAULT_INHERITED_ENV_VARS, StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { logger } from '#libs/common/logger';
import type { McpServerConfig } from '#libs/config';
import { HttpTransport } from './http-transport.js';

/** The SDK adds these to any environment unless they are set, and `spawn` leaves out one that is undefined. */
const UNSET_INHERITED_VARIABLES = Object.fromEntries(DEFAULT_INHERITED_ENV_VARS.map((name) => [name, undefined]));

export function createTransport(
  serverName: string,
  { url, headers, command, args, env, cwd }: McpServerConfig,
): Transport {
  if (url) return new HttpTransport(url, headers);

  // What a server prints can hold its secrets or a call's arguments.
  const stderr = logger.isLevelEnabled('debug') ? 'pipe' : 'ignore';
  const environment = { ...UNSET_INHERITED_VARIABLES, PATH: process.env.PATH, ...env } as Record<string, string>;
  const transport = new StdioClientTransport({ command: command!, args, cwd, env: environment, stderr });
  if (transport.stderr) {
    createInterface(transport.stderr as Readable).on('line', (line) =>
      logger.debug({ server: serverName, line }, 'An MCP server printed'),
    );
  }
  return transport;
}
