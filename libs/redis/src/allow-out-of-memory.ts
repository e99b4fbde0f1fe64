import type { RedisClient } from './create-client.js';

/** A script without a shebang may access other slots, so the second flag preserves that. */
const SHEBANG = '#!lua flags=allow-oom,allow-cross-slot-keys\n';

/** Makes the scripts that are later defined on `client` run at `maxmemory`. BullMQ has no option for it. */
export function allowScriptsOutOfMemory(client: RedisClient): void {
  const defineCommand = client.defineCommand.bind(client);
  client.defineCommand = (name, definition) =>
    defineCommand(name, {
      ...definition,
      lua: definition.lua.startsWith('#!') ? definition.lua : SHEBANG + definition.lua,
    });
}
