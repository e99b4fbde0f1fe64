import { z } from 'zod';
import { jsonSchemaOverrides } from './schemas/fields.js';
import { configSchema } from './schemas/config.schema.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

export const JSON_SCHEMA_FILE = 'dist/steerq.schema.json';

const VARIABLE_SCHEMA: JsonSchema = { $ref: '#/definitions/variable' };

/** The configuration file in its input form, for editors. Rules that span several keys are left to `loadConfig`. */
export const createConfigJsonSchema = (): JsonSchema => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'steerq configuration',
  ...convertToJsonSchema(configSchema),
  definitions: { variable: { type: 'string', pattern: String.raw`\$\{[A-Za-z_]\w*\}` } },
});

function convertToJsonSchema(schema: z.core.$ZodType): JsonSchema {
  const {
    $schema: _,
    definitions: _unused,
    ...converted
  } = z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema, path }) {
      const inputSchema = jsonSchemaOverrides.get(zodSchema);
      if (inputSchema) replaceContents(jsonSchema, convertToJsonSchema(inputSchema));
      else if (isConstrained(jsonSchema) && path.at(-1) !== 'propertyNames') {
        replaceContents(jsonSchema, {
          default: jsonSchema.default,
          anyOf: [{ ...jsonSchema, default: undefined }, VARIABLE_SCHEMA],
        });
      }
    },
  });
  return converted;
}

/** Whether the schema would reject a `${NAME}`, which may stand for any string or integer. */
const isConstrained = ({ type, pattern, enum: enumValues }: JsonSchema): boolean =>
  type === 'integer' || (type === 'string' && !!(pattern ?? enumValues));

function replaceContents(target: JsonSchema, source: JsonSchema): void {
  for (const key of Object.keys(target)) delete target[key];
  Object.assign(target, source);
}
