import type { Server } from 'node:http';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { startApp } from '#apps/server';
import { hasRole } from '#libs/common';
import { logger } from '#libs/common/logger';
import { getAgentConfigs, usesDemoModel } from '#libs/config';
import { startPrivateRedis } from '#libs/redis/embedded';
import { InMemoryTransport, type TransportTarget } from './client/in-memory-transport.js';
import { forwardLogsToHost, muteBootstrapLogs } from './host-logger.js';
import { mountRoutes } from './mount-routes.js';
import { MODULE_OPTIONS_TOKEN, type SteerqOptions } from './options.js';
import { loadHostConfig, resolveSettings, type Settings } from './settings.js';
import { TEST_OVERRIDES, type CreateTestOverrides } from './test-overrides.js';
import { ToolExplorer } from './tools/tool-explorer.js';

/** Runs the application of `steerq serve` in a container of its own, so that it shares no enhancer or provider with the host. */
@Injectable()
export class EmbeddedServer implements TransportTarget, OnApplicationBootstrap, OnModuleDestroy {
  readonly basePath: string;
  private readonly settings: Settings;
  private readonly resources = new AsyncDisposableStack();
  private startPromise?: Promise<Server>;

  constructor(
    @Inject(MODULE_OPTIONS_TOKEN) options: SteerqOptions,
    @Inject(TEST_OVERRIDES) private readonly createOverrides: CreateTestOverrides | null,
    private readonly transport: InMemoryTransport,
    private readonly toolExplorer: ToolExplorer,
    adapterHost: HttpAdapterHost,
  ) {
    this.settings = resolveSettings(options);
    this.basePath = this.settings.basePath;
    transport.setTarget(this);
    // A testing module gets its adapter later. Either way, the routes precede the host's middleware and body parsers.
    if (this.basePath) adapterHost.init$.subscribe(() => this.mountOnHost(adapterHost));
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.getHttpServer();
  }

  async onModuleDestroy(): Promise<void> {
    await this.startPromise?.catch(() => {});
    this.transport.beginShutdown();
    await this.resources.disposeAsync();
    await this.transport.closeConnections();
  }

  /** A host's hook that uses `SteerqService` starts the server before this provider's own hook does. */
  getHttpServer(): Promise<Server> {
    return (this.startPromise ??= this.transport.runInRootContext(() => this.startServer()));
  }

  private mountOnHost({ httpAdapter }: HttpAdapterHost): void {
    // An application context has no adapter.
    if (!httpAdapter) return;
    mountRoutes(httpAdapter, this.basePath, (request, response) => {
      this.getHttpServer().then(
        (server) => server.emit('request', request, response),
        () => response.writeHead(503).end(),
      );
    });
  }

  private async startServer(): Promise<Server> {
    await using resources = new AsyncDisposableStack();
    using _mute = muteBootstrapLogs();
    resources.use(forwardLogsToHost());
    const overrides = await this.createOverrides?.(resources);
    const { role, token, basePath, tracing, instructions } = this.settings;
    const config = loadHostConfig(this.settings, overrides);
    const agents = getAgentConfigs(config);
    const embedding = {
      hostConnections: this.transport.connections,
      hostTools: this.toolExplorer.createHostTools([...agents.keys()], instructions),
      isTracingEnabled: tracing,
    };
    const redis = overrides ?? this.settings;
    const redisUrl = redis.redisUrl ?? (await usePrivateRedis(redis.dataDirectory, resources));
    const app = await startApp({ role, config, redisUrl, token, basePath, embedding }, resources);
    logger.info({ role, basePath: basePath || undefined }, 'steerq has started');
    if (hasRole(role, 'worker') && agents.values().some(usesDemoModel))
      logger.warn('No model is configured, so a scripted demo model is answering');
    this.resources.use(resources.move());
    return app.getHttpServer();
  }
}

/** Returns its URL. */
async function usePrivateRedis(dataDirectory: string, resources: AsyncDisposableStack): Promise<string> {
  const redis = await startPrivateRedis(dataDirectory);
  let isStopping = false;
  resources.defer(() => {
    isStopping = true;
    return redis.stop();
  });
  void redis.exited.then((output) => {
    if (!isStopping)
      logger.fatal({ output }, 'The private Redis has exited. Restart the application to resume from its data');
  });
  return redis.url;
}
