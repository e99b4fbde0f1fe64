import { createRequire } from 'node:module';
import type { Ajv, ErrorObject, Options, ValidateFunction } from 'ajv';
import type { Tool } from './tool.js';

const MAX_DEPTH = 64;

// Schemas written for models carry keywords and formats of their own, which are hints and not rules.
const AJV_OPTIONS: Options = { strict: false, validateFormats: false, ownProperties: true };
const compilersByModule = new Map<string, Ajv>();

/** Each dialect is dozens of modules, so it is loaded only when a tool uses it. */
const loadCompiler = (moduleName: string): Ajv =>
  new (createRequire(import.meta.url)(moduleName) as typeof Ajv)(AJV_OPTIONS);

/** Throws if `parameters` is not a valid JSON Schema. */
export function compileParameters({
  parameters,
  checksArguments,
}: Omit<Tool, 'execute'>): ValidateFunction | undefined {
  if (!parameters || checksArguments) return undefined;
  const dialect = '$schema' in parameters ? String(parameters.$schema) : '';
  const year = /2020(?=-12)|2019(?=-09)/.exec(dialect)?.[0];
  const compiler = compilersByModule.getOrInsertComputed(year ? `ajv/dist/${year}.js` : 'ajv', loadCompiler);
  const validate = compiler.compile(parameters);
  // Another tool may use the same $id.
  compiler.removeSchema(parameters);
  return validate;
}

/** Parses and validates a call's arguments. `problem` completes the sentence "The arguments…". */
export function parseArguments(json: string, validate?: ValidateFunction): { args: object } | { problem: string } {
  let args: unknown;
  try {
    args = json.trim() ? JSON.parse(json) : {};
  } catch (error) {
    return { problem: `are not valid JSON, or were cut off: ${(error as Error).message}` };
  }
  if (typeof args !== 'object' || args === null || Array.isArray(args)) return { problem: 'must be a JSON object' };
  if (isDeeperThan(MAX_DEPTH, args)) return { problem: `are nested more than ${MAX_DEPTH} levels deep` };
  if (validate && !validate(args))
    return { problem: `do not fit the schema: ${validate.errors?.map(formatValidationError).join('; ')}` };
  return { args };
}

const isDeeperThan = (maxDepth: number, value: unknown): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (maxDepth === 0 || Object.values(value).some((child) => isDeeperThan(maxDepth - 1, child)));

function formatValidationError({ instancePath, message, params }: ErrorObject): string {
  const detail: unknown =
    params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues ?? params.allowedValue;
  return `arguments${instancePath} ${message}${detail === undefined ? '' : ` (${JSON.stringify(detail)})`}`;
}
