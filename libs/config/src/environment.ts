import { z } from 'zod';
import { StartError } from '#libs/common';

export const MODEL_VARIABLES = {
  baseUrl: 'STEERQ_MODEL_BASE_URL',
  name: 'STEERQ_MODEL_NAME',
  apiKey: 'STEERQ_MODEL_API_KEY',
};

const VARIABLE_REFERENCE = /\$(\$?)\{([A-Za-z_]\w*)\}/g;
const MAX_DEPTH = 32;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A blank variable counts as unset: that is how Compose and CI pass on one that is missing. */
const readVariable = (env: NodeJS.ProcessEnv, name: string): string | undefined =>
  Object.hasOwn(env, name) && env[name]?.trim() ? env[name] : undefined;

/** Replaces `${NAME}` in every string. `$${NAME}` is the escape for the literal `${NAME}`. */
export function expandVariables(value: unknown, env: NodeJS.ProcessEnv, path: (string | number)[] = []): unknown {
  const rejectValue = (cause: string): never => {
    throw new StartError(`Bad configuration: ${z.core.toDotPath(path)} ${cause}.`);
  };
  const expandChild = (child: unknown, key: string | number): unknown => expandVariables(child, env, [...path, key]);

  if (path.length > MAX_DEPTH) rejectValue(`is nested more than ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) return value.map(expandChild);
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, expandChild(child, key)]));
  if (typeof value !== 'string') return value;
  return value.replace(VARIABLE_REFERENCE, (reference, escaped: string, name: string) => {
    if (escaped) return reference.slice(1);
    return readVariable(env, name) ?? rejectValue(`uses the environment variable ${name}, which is not set`);
  });
}

/** Fills in the model keys that the file omits. */
export function applyModelVariables(input: unknown, env: NodeJS.ProcessEnv): unknown {
  const modelEntries = Object.entries(MODEL_VARIABLES)
    .map(([key, name]) => [key, readVariable(env, name)])
    .filter(([, value]) => value !== undefined);
  if (modelEntries.length === 0 || !isObject(input)) return input;

  const { model = {} } = input;
  return isObject(model) ? { ...input, model: { ...Object.fromEntries(modelEntries), ...model } } : input;
}
