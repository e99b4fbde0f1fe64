import type { Tool } from 'steerq/tools';
import type { SelfValidatingTool } from '#libs/agent';

type PathSegment = PropertyKey | { key: PropertyKey };

interface ValidationResult {
  value?: unknown;
  issues?: readonly { message: string; path?: readonly PathSegment[] }[];
}

/** The parts of Standard Schema and Standard JSON Schema that a tool needs. */
export interface StandardSchema {
  '~standard': {
    vendor: string;
    validate(value: unknown): ValidationResult | Promise<ValidationResult>;
    jsonSchema?: { input(options: { target: string }): Record<string, unknown> };
  };
}

/** Some libraries' schemas are functions. */
export const isStandardSchema = (schema: unknown): schema is StandardSchema => '~standard' in Object(schema);

/** The model gets the JSON Schema of the schema's input, and `tool.execute` gets its output. */
export function applyStandardSchema(
  tool: Tool<unknown>,
  { '~standard': schema }: StandardSchema,
): SelfValidatingTool<unknown> {
  if (!schema.jsonSchema)
    throw new Error(
      `this ${schema.vendor} schema has no "~standard".jsonSchema. Use a version that has, or a JSON Schema`,
    );
  const { $schema: _dialect, ...parameters } = schema.jsonSchema.input({ target: 'draft-07' });
  const parseArguments = async (args: unknown): Promise<unknown> => {
    const { value, issues } = await schema.validate(args);
    if (!issues) return value;
    const descriptions = issues.map(
      ({ path = [], message }) => `arguments${path.map(formatSegment).join('')}: ${message}`,
    );
    throw new Error(`The arguments do not fit the schema, so it was not run: ${descriptions.join('; ')}`);
  };
  return {
    ...tool,
    parameters,
    checksArguments: true,
    // The output is discarded, because it need not be JSON.
    validateArguments: (args) => parseArguments(args).then(() => {}),
    execute: async (args, context) => tool.execute(await parseArguments(args), context),
  };
}

const formatSegment = (segment: PathSegment): string =>
  `/${String(typeof segment === 'object' ? segment.key : segment)}`;
