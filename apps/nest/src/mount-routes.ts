import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { AbstractHttpAdapter } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { isUnderBasePath, StartError } from '#libs/common';

/** Hands the host's requests under `basePath` to `listener`, with their bodies unread. Call it before the host's `init`. */
export function mountRoutes(adapter: AbstractHttpAdapter, basePath: string, listener: RequestListener): void {
  if (adapter.getType() === 'fastify') {
    adapter.getInstance<FastifyInstance>().addHook('onRequest', (request, reply, done) => {
      if (isUnderBasePath(request.url, basePath)) listener(request.raw, reply.hijack().raw);
      done();
    });
  } else if (adapter.getType() === 'express') {
    adapter.use((request: IncomingMessage, response: ServerResponse, next: (error?: Error) => void) => {
      if (!isUnderBasePath(request.url!, basePath)) return next();
      // The listener would wait forever for the body.
      if (request.readableEnded) return next(createConsumedBodyError(basePath));
      listener(request, response);
    });
  } else {
    throw new StartError(`The option \`basePath\` needs Express or Fastify, and the adapter is ${adapter.getType()}.`);
  }
}

const createConsumedBodyError = (basePath: string): Error =>
  new Error(
    `A middleware of the Express instance has read the body of a request under ${basePath}, which steerq needs unread. Register body parsers on the Nest application, with app.use().`,
  );
