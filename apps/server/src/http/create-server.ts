import type { Server } from 'node:http';
import type { IEntryNestModule } from '@nestjs/core';
import { NestFactoryStatic } from '@nestjs/core/nest-factory.js';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import type { AppOptions } from '../app.module.js';
import { AuthenticationHook } from '../auth/authentication.hook.js';
import { ShutdownState } from '../health/shutdown-state.js';
import { createUrlRewriter, registerBasePath } from './base-path.js';
import { MAX_BODY_BYTES, registerJsonBodyParser, setUploadBodyLimits } from './body-parser.js';
import { handleClientError, handleMalformedUrl } from './problem.js';
import { API_METHODS } from './unknown-route.js';

const MAX_HEADER_BYTES = 32 * 1024;
const REQUEST_TIMEOUT_MS = 60_000;
const CLOSE_GRACE_MS = 2000;
const IDLE_CHECK_INTERVAL_MS = 20;

/** Creates the HTTP server of any role. `rootModule` must import `AuthModule`. */
export async function createServer(
  rootModule: IEntryNestModule,
  { config, basePath = '', embedding }: AppOptions,
): Promise<NestFastifyApplication> {
  const adapter = new FastifyAdapter({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    http: { maxHeaderSize: MAX_HEADER_BYTES, requireHostHeader: false },
    // The router would return 404 for a long key. `AuthenticationHook` returns a 400 that names the limit.
    routerOptions: { maxParamLength: MAX_HEADER_BYTES, ignoreTrailingSlash: true },
    rewriteUrl: basePath ? createUrlRewriter(basePath) : undefined,
    frameworkErrors: handleMalformedUrl,
    clientErrorHandler: handleClientError,
    return503OnClosing: false,
    skipMiddie: true,
    // No route has a JSON Schema, and Fastify's own compilers would add 100 modules to the start.
    schemaController: { compilersFactory: { buildValidator: buildNoCompiler, buildSerializer: buildNoCompiler } },
  });
  // `NestFactory` keeps its last options, and `logger` replaces a static, so neither may be changed under a host.
  const app = await new NestFactoryStatic().create<NestFastifyApplication>(rootModule, adapter, {
    logger: embedding ? undefined : false,
    autoFlushLogs: false,
    abortOnError: false,
    bodyParser: false,
  });
  const fastify: FastifyInstance = adapter.getInstance();
  const shutdownState = app.get(ShutdownState);

  registerBasePath(fastify, basePath);
  registerJsonBodyParser(fastify);
  setUploadBodyLimits(fastify, config.limits.attachments.messageBytes);
  // Before authentication, so that preflight requests succeed and a 401 has CORS headers.
  if (config.access.origins.length > 0) await registerCors(fastify, config.access.origins);
  await app.get(AuthenticationHook).registerHook(fastify);
  fastify.addHook('preClose', (done) => {
    shutdownState.beginShutdown();
    shutdownState.markServerClosing();
    closeConnections(fastify.server);
    done();
  });
  return app;
}

const buildNoCompiler = () => (): never => {
  throw new Error('Routes are validated by their DTOs, and cannot have a Fastify schema.');
};

async function registerCors(fastify: FastifyInstance, origins: string[]): Promise<void> {
  const { fastifyCors } = await import('@fastify/cors');
  await fastify.register(fastifyCors, {
    origin: origins,
    methods: [...API_METHODS],
    exposedHeaders: ['Retry-After'],
    strictPreflight: false,
    maxAge: 600,
  });
}

/** Closes each connection once its response is sent. Node would wait for its keep-alive timeout. */
function closeConnections(server: Server): void {
  const idleCheckTimer = setInterval(() => server.closeIdleConnections(), IDLE_CHECK_INTERVAL_MS).unref();
  setTimeout(() => {
    clearInterval(idleCheckTimer);
    server.closeAllConnections();
  }, CLOSE_GRACE_MS).unref();
}
