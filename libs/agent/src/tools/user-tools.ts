import { StartError, waitAtMost } from '#libs/common';
import { logger } from '#libs/common/logger';
import { runInScope, type UserCodeScope } from '#libs/common/user-code';
import { loadToolsModule, validateToolsModule } from './load-tools.js';
import type { Tool, ToolContext, ToolsModule } from './tool.js';

const HOST_ORIGIN = 'the application';
const CLOSE_TIMEOUT_MS = 5000;

export interface UserModule extends ToolsModule {
  /** Its path, or `HOST_ORIGIN`. */
  origin: string;
}

/** Other tools, such as those of MCP servers, execute steerq's own code. */
const userTools = new WeakSet<Tool>();
/** Several agents may share a module, which is closed with the last of them. */
const referenceCountByCloseHook = new Map<ToolsModule['close'], number>();

/** Loads an agent's tools modules, whose top level and calls then run as user code. Close each with `closeUserModule`. */
export async function loadUserModules(path?: string, hostModule?: ToolsModule): Promise<UserModule[]> {
  const modules: UserModule[] = [];
  if (hostModule) {
    validateToolsModule(hostModule, HOST_ORIGIN);
    modules.push({ ...hostModule, origin: HOST_ORIGIN });
  }
  if (path) modules.unshift({ ...(await runInScope({ module: path }, () => loadToolsModule(path))), origin: path });

  for (const { tools, close } of modules) {
    for (const tool of tools) userTools.add(tool);
    if (close) referenceCountByCloseHook.set(close, (referenceCountByCloseHook.get(close) ?? 0) + 1);
  }
  return modules;
}

/** Throws if two modules have a tool of the same name. */
export function mergeUserTools(modules: readonly UserModule[]): Tool[] {
  const originByName = new Map<string, string>();
  for (const { tools, origin } of modules) {
    for (const { name } of tools) {
      const firstOrigin = originByName.getOrInsert(name, origin);
      if (firstOrigin !== origin)
        throw new StartError(`${firstOrigin} and ${origin} both have a tool named "${name}".`);
    }
  }
  return modules.flatMap(({ tools }) => tools);
}

/** Never rejects, so that the rest of the shutdown proceeds. */
export async function closeUserModule({ close, origin }: UserModule): Promise<void> {
  if (!close) return;
  const referenceCount = referenceCountByCloseHook.get(close)! - 1;
  if (referenceCount > 0) return void referenceCountByCloseHook.set(close, referenceCount);
  referenceCountByCloseHook.delete(close);
  const closed = runInScope({ module: origin }, () => Promise.try(close)).catch((error: unknown) =>
    logger.error({ module: origin, err: error }, 'A tools module failed to close'),
  );
  await waitAtMost(CLOSE_TIMEOUT_MS, closed);
}

export const getCallScope = (tool: Tool, { sessionKey, callId }: ToolContext): UserCodeScope | undefined =>
  userTools.has(tool) ? { session: sessionKey, tool: tool.name, callId } : undefined;
