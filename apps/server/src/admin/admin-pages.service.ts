import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { Config } from '#libs/config';
import { RedisConnections } from '#libs/redis';
import { QueueRegistry } from '#libs/session-queue';
import { registerConsolePage } from './console-page.js';
import { createLazyHandler, type PluginLoader } from './lazy-plugin.js';

/** Registers the console, the API documentation and Bull Board. */
@Injectable()
export class AdminPagesService implements OnModuleInit {
  constructor(
    private readonly adapterHost: HttpAdapterHost,
    private readonly queueRegistry: QueueRegistry,
    private readonly redis: RedisConnections,
    private readonly config: Config,
  ) {}

  onModuleInit(): void {
    const fastify = this.adapterHost.httpAdapter.getInstance<FastifyInstance>();
    registerConsolePage(fastify, this.config);
    // The console's files contain no data, and the login page uses them.
    fastify.get(
      '/console/*',
      { config: { isPublic: true } },
      createLazyHandler('/console', async () => (await import('./console-files.plugin.js')).consoleFilesPlugin),
    );
    mountPlugin(fastify, '/docs', async () => (await import('./docs.plugin.js')).docsPlugin);
    mountPlugin(fastify, '/admin/queues', async () => {
      const { createQueueBoardPlugin } = await import('./queue-board.plugin.js');
      return createQueueBoardPlugin(this.queueRegistry.getQueues(), this.redis);
    });
  }
}

function mountPlugin(fastify: FastifyInstance, prefix: string, loadPlugin: PluginLoader): void {
  const handler = createLazyHandler(prefix, loadPlugin);
  for (const url of [prefix, `${prefix}/*`]) fastify.all(url, { config: { permission: 'admin' } }, handler);
}
