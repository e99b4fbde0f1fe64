import type { FastifyInstance } from 'fastify';
import { parseJson } from '#libs/ingestion';
import { MAX_TEXT_CHARS } from '#libs/session';
import { MergeRouteConfig } from './route-config.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    maxFileBytes?: number;
    hasAttachments?: boolean;
  }
}

/** The longest text with every character escaped as `\uXXXX`, plus the other fields. */
export const MAX_BODY_BYTES = MAX_TEXT_CHARS * 6 + 50_000;
/** The size of base64 with line breaks, relative to its bytes. */
const BASE64_SIZE_FACTOR = 1.5;

/** The body is a file of at most `maxFileBytes`, and `@Body()` is its bytes. */
export function AcceptsFile(maxFileBytes: number): MethodDecorator {
  return MergeRouteConfig({ maxFileBytes });
}

/** The JSON body may also contain `limits.attachments.messageBytes` of files, in base64. */
export function AcceptsAttachments(): MethodDecorator {
  return MergeRouteConfig({ hasAttachments: true });
}

export function setUploadBodyLimits(fastify: FastifyInstance, messageBytes: number): void {
  fastify.addHook('onRoute', (route) => {
    if (route.config?.maxFileBytes) route.bodyLimit = route.config.maxFileBytes;
    if (route.config?.hasAttachments) route.bodyLimit = MAX_BODY_BYTES + Math.ceil(messageBytes * BASE64_SIZE_FACTOR);
  });
}

/** Ignores the content type, so that `curl -d` works. `AuthenticationHook` rejects cross-origin forms by their Origin. */
export function registerJsonBodyParser(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser<Buffer>('*', { parseAs: 'buffer' }, (request, bytes, done) => {
    if (request.routeOptions.config.maxFileBytes) return done(null, bytes);
    let body: unknown;
    try {
      body = parseJson(bytes);
    } catch (error) {
      return done(error as Error);
    }
    done(null, body);
  });
}
