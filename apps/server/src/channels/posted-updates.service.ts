import { Injectable, UnauthorizedException, type OnApplicationBootstrap } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { OutletsService, UpdateAuthenticationError, type Bot } from '#libs/channels';

const MAX_UPDATE_BYTES = 1024 * 1024;

/**
 * Serves `POST /channels/PLATFORM[/ACCOUNT]`. It is a Fastify plugin and not a controller, because its paths depend on
 * the configuration, and because a platform's signature covers the raw body.
 */
@Injectable()
export class PostedUpdatesService implements OnApplicationBootstrap {
  constructor(
    private readonly outlets: OutletsService,
    private readonly adapterHost: HttpAdapterHost,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    await this.adapterHost.httpAdapter.getInstance<FastifyInstance>().register(async (scope) => {
      scope.removeAllContentTypeParsers();
      scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, bytes, done) => done(null, bytes));
      for (const bot of this.outlets.getPostedUpdateReceivers()) addUpdateRoute(scope, bot);
    });
  }
}

function addUpdateRoute(scope: FastifyInstance, bot: Bot): void {
  const path = `/channels/${bot.account.name.replace('.', '/')}`;
  scope.route<{ Body?: Buffer }>({
    method: bot.account.platform.acceptsGetRequests ? ['GET', 'POST'] : 'POST',
    url: path,
    config: { isPublic: true },
    bodyLimit: MAX_UPDATE_BYTES,
    exposeHeadRoute: false,
    handler: async ({ method, protocol, host, originalUrl: url, headers, body = Buffer.alloc(0) }) => {
      try {
        return (await bot.handlePostedUpdate({ method, url: `${protocol}://${host}${url}`, headers, body })) ?? '';
      } catch (error) {
        throw error instanceof UpdateAuthenticationError ? new UnauthorizedException(error.message) : error;
      }
    },
  });
}
