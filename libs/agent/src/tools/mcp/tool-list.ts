// Applies a server's configuration to the tools that it lists.
import { hash } from 'node:crypto';
import type { Tool as McpTool } from '@modelcontextprotocol/client';
import type { McpServerConfig } from '#libs/config';

const MAX_NAME_CHARS = 64;

export interface ToolSelection {
  /** Sorted by name, because a changed order would invalidate every prompt cache. */
  definitions: McpTool[];
  problems: string[];
}

/** Throws if a tool in `only` is missing, because the agent would then answer without it. */
export function selectTools(listedTools: McpTool[], { only, idempotent }: McpServerConfig, key: string): ToolSelection {
  const supportedTools = listedTools
    .filter(({ execution }) => execution?.taskSupport !== 'required')
    .toSorted((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
  const names = supportedTools.map(({ name }) => name);
  const describeUnknownNames = (field: string, configuredNames: string[] = []): string[] =>
    configuredNames
      .filter((name) => !names.includes(name))
      .map((name) => `${key} has no tool "${name}", which \`${field}\` names. Its tools: ${names.join(', ')}.`);

  const [errorMessage] = describeUnknownNames('only', only);
  if (errorMessage) throw new Error(errorMessage);
  return {
    definitions: supportedTools.filter(({ name }) => only?.includes(name) ?? true),
    problems: describeUnknownNames('idempotent', idempotent),
  };
}

/** MCP allows names that providers reject. A changed name ends in a hash, so that it stays unique. */
export function toPortableName(name: string): string {
  const sanitizedName = name.replace(/[^\w-]/g, '_');
  if (sanitizedName === name && name.length <= MAX_NAME_CHARS) return name;
  const suffix = `_${hash('sha256', name).slice(0, 6)}`;
  return sanitizedName.slice(0, MAX_NAME_CHARS - suffix.length) + suffix;
}
