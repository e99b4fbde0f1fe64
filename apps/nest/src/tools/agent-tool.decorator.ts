import type { Tool, ToolContext } from 'steerq/tools';
import type { ToolArguments } from './schema-types.js';

const AGENT_TOOLS_KEY = 'steerq:agent-tools';

export interface AgentToolOptions<Schema extends object = object> extends Omit<
  Tool,
  'name' | 'description' | 'parameters' | 'execute'
> {
  /** The method's name by default. */
  name?: string;
  description: string;
  /** A JSON Schema, or a Standard Schema that can produce one, such as zod's. */
  parameters?: Schema;
  /** The agents that have the tool; all of them by default. */
  agents?: readonly string[];
}

type AgentToolDecorator<Args> = <Method extends (args: Args, context: ToolContext<never>) => unknown>(
  prototype: object,
  methodName: string,
  descriptor: TypedPropertyDescriptor<Method>,
) => void;

/** Makes a provider's method a tool. It is called with the validated arguments and a `ToolContext`. */
export function AgentTool<const Schema extends object = { type: 'object' }>(
  options: AgentToolOptions<Schema>,
): AgentToolDecorator<ToolArguments<Schema>> {
  // The metadata is not on the method, which another decorator may replace.
  return (prototype, methodName) =>
    Reflect.defineMetadata(
      AGENT_TOOLS_KEY,
      new Map(getAgentToolOptions(prototype)).set(methodName, options),
      prototype,
    );
}

/** The options by method name, including those that `target` inherits. */
export function getAgentToolOptions(target: object): ReadonlyMap<string, AgentToolOptions> {
  return (Reflect.getMetadata(AGENT_TOOLS_KEY, target) as Map<string, AgentToolOptions> | undefined) ?? new Map();
}
