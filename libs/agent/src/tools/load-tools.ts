import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { StartError } from '#libs/common';
import { compileParameters } from './arguments.js';
import { getErrorMessage } from './results.js';
import type { Tool, ToolsModule } from './tool.js';

// Other libraries' names for `parameters`. Ignoring one would leave the arguments unchecked.
const misnamedSchema = z.never('call this key "parameters"').optional();

const toolSchema = z.object({
  name: z.string().regex(/^[\w-]{1,64}$/, 'expected 1 to 64 letters, digits, "_" or "-"'),
  description: z.string().optional(),
  parameters: z
    .looseObject({ type: z.literal('object').optional(), $async: z.never('not supported').optional() })
    .refine((schema) => !('~standard' in schema), 'expected a JSON Schema; convert it, as with z.toJSONSchema()')
    .optional(),
  inputSchema: misnamedSchema,
  input_schema: misnamedSchema,
  schema: misnamedSchema,
  idempotent: z.boolean().optional(),
  background: z.boolean().optional(),
  timeoutMs: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional(),
  sequential: z.boolean().optional(),
  execute: z.custom((value) => typeof value === 'function', 'expected a function'),
});

/** Imports the module that a configuration key names. */
export async function importUserModule(key: string, path: string): Promise<Record<string, unknown>> {
  try {
    return (await import(pathToFileURL(path).href)) as Record<string, unknown>;
  } catch (error) {
    throw new StartError(`Cannot load ${key} ${path}: ${getErrorMessage(error)}`);
  }
}

export async function loadToolsModule(path: string): Promise<ToolsModule> {
  const { default: tools, instructions, close } = await importUserModule('tools.module', path);
  if (!Array.isArray(tools)) throw new StartError(`tools.module ${path} must default-export an array of tools.`);
  const toolsModule = { tools, instructions, close } as ToolsModule;
  validateToolsModule(toolsModule, path);
  return toolsModule;
}

/** `origin` names the module in the error. */
export function validateToolsModule({ tools, ...hooks }: ToolsModule, origin: string): void {
  for (const [name, hook] of Object.entries(hooks)) {
    if (hook !== undefined && typeof hook !== 'function')
      throw new StartError(`"${name}" in ${origin} must be a function.`);
  }
  const duplicateIndex = findDuplicateNameIndex(tools);
  for (const [index, tool] of tools.entries()) {
    const problem =
      findValidationError(tool) ?? (index === duplicateIndex ? 'another tool has the same name' : undefined);
    if (problem) {
      const label = typeof tool?.name === 'string' ? JSON.stringify(tool.name) : `number ${index + 1}`;
      throw new StartError(`Bad tool ${label} in ${origin}: ${problem}`);
    }
  }
}

/** The index of the first tool that has the name of an earlier one, or -1. The tools need not be validated yet. */
function findDuplicateNameIndex(tools: readonly (Tool | undefined)[]): number {
  const names = tools.map((tool) => tool?.name);
  return names.findIndex((name, index) => names.indexOf(name) < index);
}

function findValidationError(tool: Tool): string | undefined {
  const issue = toolSchema.safeParse(tool).error?.issues[0];
  if (issue) return issue.path.length ? `${issue.path.join('.')}: ${issue.message}` : issue.message;
  try {
    compileParameters(tool);
    return undefined;
  } catch (error) {
    return `parameters: ${getErrorMessage(error)}`;
  }
}
