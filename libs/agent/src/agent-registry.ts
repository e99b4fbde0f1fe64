import type { OnApplicationShutdown } from '@nestjs/common';
import { StartError, waitAtMost } from '#libs/common';
import { getAgentConfigs, type Config } from '#libs/config';
import { DEFAULT_AGENT } from '#libs/session';
import type { ModelEndpoint } from './admission.js';
import { loadAgent, type Agent } from './load-agent.js';
import { RunFailedError } from './runtime.js';
import type { HostTools } from './tools/host-tools.js';
import { ToolRegistry } from './tools/tool-registry.js';

/** Spares the first runs a delay if the MCP servers are healthy. */
const FIRST_LISTING_TIMEOUT_MS = 2000;

export type RunnableAgent = Pick<Agent, 'runtime' | 'tools' | 'computeInstructions'>;

/** The agents that this worker can run. */
export class AgentRegistry implements OnApplicationShutdown {
  private readonly agentsByName = new Map<string, Agent>();

  static async loadAgents(config: Config, hostTools?: HostTools): Promise<AgentRegistry> {
    const registry = new AgentRegistry();
    for (const [name, agentConfig] of getAgentConfigs(config)) {
      try {
        registry.agentsByName.set(name, await loadAgent(agentConfig, config, name, hostTools?.getToolsModule(name)));
      } catch (error) {
        await registry.onApplicationShutdown();
        if (error instanceof StartError && name !== DEFAULT_AGENT) error.message = `agents.${name}: ${error.message}`;
        throw error;
      }
    }
    const listings = registry.agentsByName.values().map(({ catalog }) => catalog.firstListing);
    await waitAtMost(FIRST_LISTING_TIMEOUT_MS, Promise.all(listings));
    return registry;
  }

  /** An agent that is no longer configured fails its runs, because no other agent may read its history. */
  getAgent(name = DEFAULT_AGENT): RunnableAgent {
    return this.agentsByName.get(name) ?? createMissingAgent(name);
  }

  getEndpoints(): ModelEndpoint[] {
    return [...this.agentsByName.values()].flatMap(({ runtime }) => runtime.endpoints);
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.agentsByName.values().map((agent) => agent.close()));
  }
}

const createMissingAgent = (name: string): RunnableAgent => ({
  tools: new ToolRegistry([], { timeoutMs: 0, maxResultChars: Infinity }),
  runtime: {
    endpoints: [],
    executeRun: () =>
      Promise.reject(
        new RunFailedError(
          `This session's agent, "${name}", is not in the worker's configuration. Ask the operator to fix this, then send /retry.`,
        ),
      ),
    close: () => Promise.resolve(),
  },
});
