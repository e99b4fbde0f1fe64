import { Injectable } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import type { Tool } from 'steerq/tools';
import type { HostTools } from '#libs/agent';
import { StartError } from '#libs/common';
import type { SteerqOptions } from '../options.js';
import { getAgentToolOptions, type AgentToolOptions } from './agent-tool.decorator.js';
import { applyStandardSchema, isStandardSchema } from './standard-schema.js';

type ToolProvider = Record<string, Tool<unknown>['execute']>;

interface DiscoveredTool {
  tool: Tool;
  agents: readonly string[];
}

/** Finds the host's `@AgentTool()` methods. */
@Injectable()
export class ToolExplorer {
  constructor(private readonly discovery: DiscoveryService) {}

  createHostTools(agentNames: string[], instructions: SteerqOptions['instructions']): HostTools {
    const discoveredTools = [...this.findToolProviders()].flatMap((provider) =>
      [...getAgentToolOptions(provider)].map(([methodName, options]) =>
        createTool(provider, methodName, options, agentNames),
      ),
    );
    return {
      getToolsModule: (agentName) => ({
        tools: discoveredTools.filter(({ agents }) => agents.includes(agentName)).map(({ tool }) => tool),
        instructions: instructions && ((run) => instructions(run, agentName)),
      }),
    };
  }

  /** A set, because an alias has the instance of another provider. */
  private findToolProviders(): Set<ToolProvider> {
    const providers = new Set<ToolProvider>();
    for (const wrapper of [...this.discovery.getProviders(), ...this.discovery.getControllers()]) {
      const instance: unknown = wrapper.instance;
      if (typeof instance !== 'object' || !instance || getAgentToolOptions(instance).size === 0) continue;
      if (wrapper.isTransient || !wrapper.isDependencyTreeStatic())
        throw new StartError(
          `${instance.constructor.name} has an @AgentTool() method, so it must be a singleton, but it is transient, is request-scoped or injects a request-scoped provider. A tool runs outside any request: pass it the user's data in the message's \`context\`.`,
        );
      providers.add(instance as ToolProvider);
    }
    return providers;
  }
}

function createTool(
  provider: ToolProvider,
  methodName: string,
  options: AgentToolOptions,
  agentNames: string[],
): DiscoveredTool {
  const { name = methodName, agents = agentNames, ...toolOptions } = options;
  const tool: Tool<unknown> = {
    ...toolOptions,
    name,
    execute: (args, context) => provider[methodName]!(args, context),
  };
  const createError = (problem: string): StartError =>
    new StartError(`Bad @AgentTool() on ${provider.constructor.name}.${methodName}: ${problem}.`);

  const unknownAgent = agents.find((agent) => !agentNames.includes(agent));
  if (unknownAgent !== undefined)
    throw createError(`there is no agent "${unknownAgent}". Agents: ${agentNames.join(', ')}`);
  try {
    return {
      agents,
      tool: isStandardSchema(options.parameters) ? applyStandardSchema(tool, options.parameters) : tool,
    };
  } catch (error) {
    throw createError(`parameters: ${(error as Error).message}`);
  }
}
