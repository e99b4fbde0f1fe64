import type { AgentConfig, Config } from '#libs/config';
import type { BuiltinTool } from './builtin-tool.js';

type BuiltinName = AgentConfig['tools']['builtin'][number];

const LOADERS: Record<BuiltinName, (agent: AgentConfig, config: Config) => Promise<BuiltinTool>> = {
  schedule: async (agent) => (await import('./schedule-tool.js')).createScheduleTool(agent),
  tasks: async () => (await import('./tasks-tool.js')).TASKS_TOOL,
  delegate: async (agent, config) => (await import('./delegate-tool.js')).createDelegateTool(agent, config),
};

export const loadBuiltinTools = (agent: AgentConfig, config: Config): Promise<BuiltinTool[]> =>
  Promise.all([...new Set(agent.tools.builtin)].map((name) => LOADERS[name](agent, config)));
