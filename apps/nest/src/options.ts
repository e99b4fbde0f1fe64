import { ConfigurableModuleBuilder } from '@nestjs/common';
import type { Instructions, RunContext } from 'steerq/tools';
import type { ProcessRole } from '#libs/common/process-role';
import type { ConfigInput } from '#libs/config';

/** The keys of `steerq.json5`. */
export type SteerqConfig = ConfigInput;

export interface SteerqOptions {
  /** `all` by default. */
  role?: ProcessRole;
  /** By default `STEERQ_REDIS_URL`, or else a private Redis. */
  redisUrl?: string;
  /** Where the private Redis keeps its data. By default `STEERQ_DATA_DIR`, or else `.steerq`. */
  dataDirectory?: string;
  /** The operator token; `STEERQ_TOKEN` by default. `basePath` and `mintToken` need it. */
  token?: string;
  /** The configuration, or the path of its file. By default `steerq.json5`, if it exists. */
  config?: SteerqConfig | string;
  /** Mounts the HTTP API, the console and the channels' webhooks under this path. Without it, nothing is mounted. */
  basePath?: string;
  /** Exports steerq's traces as the `OTEL_` variables say. Off by default, because they may be meant for the host. */
  tracing?: boolean;
  /** Computes the text that follows the agent's configured `instructions`, once a run. */
  instructions?(this: void, run: RunContext, agentName: string): ReturnType<Instructions>;
}

export const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<SteerqOptions>({
  optionsInjectionToken: 'STEERQ_OPTIONS',
})
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createSteerqOptions')
  .build();
