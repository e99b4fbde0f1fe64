import { z } from 'zod';
import { assertOperatorToken } from '#apps/server';
import { parseBasePath, PROCESS_ROLES, readEnvironmentVariable, StartError, type ProcessRole } from '#libs/common';
import { loadConfig, type Config } from '#libs/config';
import type { SteerqOptions } from './options.js';
import type { TestOverrides } from './test-overrides.js';

/** `SteerqOptions`, validated and with their defaults. */
export interface Settings extends Pick<SteerqOptions, 'redisUrl' | 'token' | 'instructions'> {
  role: ProcessRole;
  dataDirectory: string;
  /** `''` if nothing is mounted. */
  basePath: string;
  tracing: boolean;
  configSource: SteerqOptions['config'];
}

/** A blank string counts as absent, like a blank variable. */
const optionalText = z
  .string()
  .trim()
  .transform((text) => text || undefined)
  .optional();

const optionsSchema = z.strictObject({
  role: z.enum(PROCESS_ROLES).default('all'),
  redisUrl: optionalText,
  dataDirectory: optionalText,
  token: optionalText,
  config: z.union([z.string().min(1), z.looseObject({})], 'expected an object or the path of a file').optional(),
  basePath: optionalText,
  tracing: z.boolean().default(false),
  instructions: z
    .custom<SteerqOptions['instructions']>((value) => typeof value === 'function', 'expected a function')
    .optional(),
});

export function resolveSettings(options: SteerqOptions = {}): Settings {
  const { data, error } = optionsSchema.safeParse(options);
  if (error) throw new StartError(`Bad options of SteerqModule:\n${z.prettifyError(error)}`);
  const token = data.token ?? readEnvironmentVariable('STEERQ_TOKEN');
  if (token) assertOperatorToken(token);
  return {
    ...data,
    token,
    basePath: data.basePath ? parseMountPath(data.basePath, token) : '',
    redisUrl: data.redisUrl ?? readEnvironmentVariable('STEERQ_REDIS_URL'),
    dataDirectory: data.dataDirectory ?? readEnvironmentVariable('STEERQ_DATA_DIR') ?? '.steerq',
    configSource: options.config,
  };
}

export function loadHostConfig({ configSource }: Settings, overrides?: TestOverrides): Config {
  return loadConfig({
    ...(typeof configSource === 'string' ? { file: configSource } : { object: configSource }),
    env: process.env,
    transformInput: overrides?.transformConfig,
  });
}

function parseMountPath(text: string, token?: string): string {
  const basePath = parseBasePath(text, 'The option `basePath`');
  if (!basePath)
    throw new StartError('The option `basePath` cannot be "/", which would hide the application\'s own routes.');
  if (!token)
    throw new StartError(
      `Mounting steerq at ${basePath} needs the operator token. Set the option \`token\` or STEERQ_TOKEN, using \`openssl rand -hex 32\`.`,
    );
  return basePath;
}
