import {
  Module,
  Optional,
  type BeforeApplicationShutdown,
  type DynamicModule,
  type OnModuleDestroy,
  type Type,
} from '@nestjs/common';
import { hasRole, StartError, type ProcessRole } from '#libs/common';
import { ConfigModule, getOutletNames, type Config, type Timings } from '#libs/config';
import { EventStoreModule } from '#libs/event-store';
import { RedisConnections, RedisModule } from '#libs/redis';
import { ArchiveModule } from '#libs/retention';
import { TracingModule, TracingService } from '#libs/telemetry';
import { AuthModule } from './auth/auth.module.js';
import type { Embedding } from './embedding.module.js';
import { HealthModule } from './health/health.module.js';
import { ShutdownState } from './health/shutdown-state.js';
import { HttpModule } from './http/http.module.js';

export interface AppOptions {
  role: ProcessRole;
  config: Config;
  redisUrl: string;
  /** The address that the server listens on. An embedded server has none. */
  host?: string;
  /** The result of `parseBasePath`. */
  basePath?: string;
  /** The operator token. */
  token?: string;
  timings?: Timings;
  embedding?: Embedding;
}

/**
 * What every process has, and the modules of its roles. Nest calls the root module's hook first in each shutdown phase:
 *
 * 1. `onModuleDestroy`: new writes are rejected, the session queue's worker closes, and the runner drains.
 * 2. `beforeApplicationShutdown`: outlets stop, and job writes and statistics are flushed. The HTTP server closes.
 * 3. `onApplicationShutdown`: the other BullMQ workers, agents and Redis close. `closeApp` then flushes the traces.
 */
@Module({ imports: [EventStoreModule, HealthModule, HttpModule] })
export class AppModule implements OnModuleDestroy, BeforeApplicationShutdown {
  constructor(
    readonly shutdownState: ShutdownState,
    @Optional() readonly tracing?: TracingService,
  ) {}

  /** Adds the Redis connections to `resources`, because Nest runs no shutdown hook when a provider's factory rejects. */
  static async forRoot(options: AppOptions, resources: AsyncDisposableStack): Promise<DynamicModule> {
    const { role, config, redisUrl, host, token, timings, embedding } = options;
    const authModule = AuthModule.forRoot({ config, host, token });
    const featureModules = [
      ...((embedding?.isTracingEnabled ?? true) ? [await TracingModule.forRoot(role)] : []),
      ...(config.archive ? [await ArchiveModule.forRoot(config)] : []),
      ...(await loadRoleModules(role, config)),
      ...(embedding ? [(await import('./embedding.module.js')).EmbeddingModule.forRoot(role, embedding)] : []),
    ];
    const redis = resources.use(await RedisConnections.openConnections(redisUrl, config));
    return {
      module: AppModule,
      imports: [authModule, ConfigModule.forRoot(config, timings), RedisModule.forRoot(redis), ...featureModules],
    };
  }

  onModuleDestroy(): void {
    this.shutdownState.beginShutdown();
  }

  beforeApplicationShutdown(): void {
    this.shutdownState.markDrained();
  }
}

/** Imports only the code that the process's roles need. */
async function loadRoleModules(role: ProcessRole, config: Config): Promise<Type[]> {
  const modules: Type[] = [];
  if (hasRole(role, 'api')) modules.push((await import('./roles/api.module.js')).ApiModule);
  if (hasRole(role, 'worker')) modules.push((await import('./roles/worker.module.js')).WorkerModule);

  if (getOutletNames(config).length === 0) {
    if (role === 'channels') throw new StartError('The channels role needs a bot or a webhook under `channels`.');
  } else if (hasRole(role, 'channels')) {
    modules.push((await import('./roles/channels.module.js')).ChannelsModule);
  } else {
    // Any role's commit may queue a delivery.
    modules.push((await import('#libs/channels')).DeliveryModule);
  }
  return modules;
}
