// Routes are declared without the base path, which is removed from each request's URL before routing.
import type { IncomingMessage } from 'node:http';
import type { FastifyInstance } from 'fastify';
import { isUnderBasePath } from '#libs/common';
import { CommandRejectedError } from '#libs/session';

declare module 'fastify' {
  interface FastifyInstance {
    /** `''`, or a path such as `/agent`. Every link and redirect starts with it. It needs no escaping. */
    basePath: string;
  }
}

/** For Fastify's `rewriteUrl`. */
export function createUrlRewriter(basePath: string): (request: IncomingMessage) => string {
  return ({ url = '/' }) => {
    if (!isUnderBasePath(url, basePath)) return url;
    const routeUrl = url.slice(basePath.length);
    return routeUrl.startsWith('/') ? routeUrl : `/${routeUrl}`;
  };
}

/** Rejects the requests outside `basePath`, so it must precede every other hook. */
export function registerBasePath(fastify: FastifyInstance, basePath: string): void {
  fastify.decorate('basePath', basePath);
  if (!basePath) return;
  fastify.addHook('onRequest', ({ originalUrl, url }, reply, done) => {
    if (!isUnderBasePath(originalUrl, basePath))
      return done(new CommandRejectedError('not-found', `steerq is served under ${basePath}/.`));
    // The console's URLs are relative, so its own must end in a slash.
    if (originalUrl[basePath.length] !== '/') return void reply.redirect(basePath + url, 307);
    done();
  });
}
