import { StartError } from '#libs/common';
import { DEFAULT_RETRY_TIMEOUT_MS, usesDemoModel, type AgentConfig, type Config } from '#libs/config';
import { DEFAULT_AGENT } from '#libs/session';
import { combineInstructions, type ComputeInstructions } from './instructions.js';
import { demoModel, DEMO_TOOLS } from './models/demo.js';
import { createEndpoint } from './models/endpoint.js';
import { loadModel } from './models/load-model.js';
import type { Runtime } from './runtime.js';
import { NativeModel } from './runtimes/native/native-model.js';
import { NativeRuntime } from './runtimes/native/native-runtime.js';
import { loadBuiltinTools } from './tools/builtin/load-builtin-tools.js';
import type { McpServer } from './tools/mcp/mcp-server.js';
import { ToolCatalog } from './tools/tool-catalog.js';
import type { RegisteredTool, ToolRegistry } from './tools/tool-registry.js';
import type { Tool, ToolsModule } from './tools/tool.js';
import { closeUserModule, loadUserModules, mergeUserTools } from './tools/user-tools.js';

export interface Agent {
  runtime: Runtime;
  /** The current tools. An MCP server's change replaces the registry. */
  readonly tools: ToolRegistry;
  catalog: ToolCatalog;
  /** Present if a tools module exports `instructions`. */
  computeInstructions?: ComputeInstructions;
  close(): Promise<void>;
}

/** Builds one agent, importing only what its configuration asks for. */
export async function loadAgent(
  agent: AgentConfig,
  config: Config,
  name = DEFAULT_AGENT,
  hostModule?: ToolsModule,
): Promise<Agent> {
  await using cleanupOnError = new AsyncDisposableStack();
  const modules = await loadUserModules(agent.tools.module, hostModule);
  for (const userModule of modules) cleanupOnError.adopt(userModule, closeUserModule);
  const runtime = await loadRuntime(agent, config, name);
  const servers = await loadMcpServers(agent);
  cleanupOnError.defer(async () => {
    await Promise.all([runtime, ...servers].map((resource) => resource.close()));
  });
  const { timeoutMs, taskTimeoutMs } = agent.tools;
  const limits = { timeoutMs, taskTimeoutMs, maxResultChars: config.limits.toolResultChars };
  const retryTimeoutMs = agent.model?.retryTimeoutMs ?? DEFAULT_RETRY_TIMEOUT_MS;
  const settings = { agentName: name, limits, approvalRules: agent.tools, retryTimeoutMs };
  const catalog = new ToolCatalog(await loadStaticTools(mergeUserTools(modules), agent, config), servers, settings);
  const resources = cleanupOnError.move();
  return {
    runtime,
    catalog,
    computeInstructions: combineInstructions(modules, timeoutMs),
    close: () => resources.disposeAsync(),
    get tools() {
      return catalog.registry;
    },
  };
}

async function loadRuntime(agent: AgentConfig, { limits }: Config, name: string): Promise<Runtime> {
  const { runtime, instructions, model } = agent;
  const retryPolicy = { retries: model?.retries, retryTimeoutMs: model?.retryTimeoutMs ?? DEFAULT_RETRY_TIMEOUT_MS };
  if (runtime.kind === 'codex')
    return (await import('./runtimes/codex/codex-runtime.js')).CodexRuntime.startRuntime(agent, retryPolicy);
  if (runtime.kind === 'module') {
    const { ModuleRuntime } = await import('./runtimes/module/module-runtime.js');
    // Only the loop knows which model it calls, so the breaker is the agent's.
    const endpoint = createEndpoint({ name: `loop:${name}`, limits: model?.limits });
    const settings = { instructions, maxResultChars: limits.toolResultChars, endpoint, retryPolicy };
    return ModuleRuntime.loadRuntime(runtime.module!, settings);
  }
  return loadNativeRuntime(agent);
}

async function loadNativeRuntime({ model, instructions }: AgentConfig): Promise<Runtime> {
  if (!model) {
    const settings = { instructions, retryTimeoutMs: DEFAULT_RETRY_TIMEOUT_MS };
    return new NativeRuntime([new NativeModel(demoModel, { name: 'demo' })], settings);
  }
  const { fallback, contextTokens, retryTimeoutMs } = model;
  const models = [new NativeModel(await loadModel(model), model)];
  if (fallback) models.push(new NativeModel(await loadModel(fallback), fallback, true));
  const retryLimits = [model.retries, fallback?.retries].filter((retries) => retries !== undefined);
  const retries = retryLimits.length > 0 ? Math.max(...retryLimits) : undefined;
  return new NativeRuntime(models, { instructions, contextTokens, retries, retryTimeoutMs });
}

async function loadMcpServers({ tools }: AgentConfig): Promise<McpServer[]> {
  const entries = Object.entries(tools.mcp);
  if (entries.length === 0) return [];
  const { McpServer } = await import('./tools/mcp/mcp-server.js');
  return entries.map(([name, server]) => new McpServer(name, server));
}

async function loadStaticTools(userTools: Tool[], agent: AgentConfig, config: Config): Promise<RegisteredTool[]> {
  const builtinTools = await loadBuiltinTools(agent, config);
  const duplicate = builtinTools.find(({ name }) => userTools.some((tool) => tool.name === name));
  if (duplicate) throw new StartError(`tools.builtin: tools.module also has a tool named "${duplicate.name}".`);
  const tools = [...userTools, ...builtinTools];
  const names = new Set(tools.map(({ name }) => name));
  return usesDemoModel(agent) ? [...tools, ...DEMO_TOOLS.filter(({ name }) => !names.has(name))] : tools;
}
