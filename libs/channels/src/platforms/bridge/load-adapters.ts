import { pathToFileURL } from 'node:url';
import type { Adapter } from 'chat';
import { assertPackagesInstalled, StartError } from '#libs/common';
import { logger } from '#libs/common/logger';
import type { Config } from '#libs/config';

const REQUIRED_METHODS = ['initialize', 'handleWebhook', 'postMessage', 'channelIdFromThreadId'] as const;

/** Imports `channels.adapters.module`, and returns the adapter of each configured channel. */
export async function loadAdapters({
  module: path,
  bots,
}: Config['channels']['adapters']): Promise<Map<string, Adapter>> {
  if (path === undefined) return new Map();
  assertPackagesInstalled('channels.adapters', ['chat']);
  const exported = await importAdapters(path);
  for (const name of Object.keys(exported)) {
    if (!Object.hasOwn(bots, name))
      logger.warn(`The adapter "${name}" is not served. To serve it, set channels.adapters.${name}.allowFrom`);
  }
  return new Map(
    Object.keys(bots).map((name) => {
      const adapter = exported[name];
      if (REQUIRED_METHODS.every((method) => typeof adapter?.[method] === 'function')) return [name, adapter!];
      throw new StartError(
        `channels.adapters.${name}: the default export of ${path} has no Chat SDK adapter "${name}". ` +
          `Its keys are: ${Object.keys(exported).join(', ') || 'none'}.`,
      );
    }),
  );
}

async function importAdapters(path: string): Promise<Partial<Record<string, Adapter>>> {
  try {
    return ((await import(pathToFileURL(path).href)) as { default?: Record<string, Adapter> }).default ?? {};
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error);
    throw new StartError(`Cannot load channels.adapters.module ${path}: ${reason}`);
  }
}
