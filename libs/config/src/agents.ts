import { DEFAULT_AGENT } from '#libs/session';
import type { AgentConfig } from './schemas/agent.schema.js';
import type { Config } from './config.js';
import { normalizeName } from './schemas/fields.js';

export function hasNamedAgents({ agents }: Config): boolean {
  for (const _ in agents) return true;
  return false;
}

export const usesDemoModel = ({ model, runtime }: AgentConfig): boolean => !model && runtime.kind === 'native';

/** Beside named agents, the top level is an agent only if it is a real one: the demo model never stands in. */
export const hasAgent = (config: Config, name: string): boolean =>
  name === DEFAULT_AGENT ? !hasNamedAgents(config) || !usesDemoModel(config) : Object.hasOwn(config.agents, name);

export const hasWorkspace = (config: Config, name: string): boolean =>
  (name === DEFAULT_AGENT ? config : config.agents[name])?.runtime.workspace !== undefined;

/** Every agent, by name. A named agent takes nothing from the top level but a model, if it has none. */
export function getAgentConfigs(config: Config): Map<string, AgentConfig> {
  const agents = new Map<string, AgentConfig>(hasAgent(config, DEFAULT_AGENT) ? [[DEFAULT_AGENT, config]] : []);
  for (const [name, agent] of Object.entries(config.agents)) {
    agents.set(name, { ...agent, model: agent.model ?? config.model });
  }
  return agents;
}

/** Whether some agent runs a user's code in the worker's process. */
export const hasUserCode = (config: Config): boolean =>
  getAgentConfigs(config)
    .values()
    .some(({ tools, runtime }) => tools.module !== undefined || runtime.kind === 'module');

export const findChannelAgent = ({ agents }: Config, channel = ''): string | undefined =>
  Object.keys(agents).find((name) => agents[name]!.channels.includes(normalizeName(channel)));
