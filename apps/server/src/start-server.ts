import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { readProxyServers, StartError, waitAtMost } from '#libs/common';
import { RedisConnections, SHUTDOWN_WRITE_TIMEOUT_MS } from '#libs/redis';
import { AppModule, type AppOptions } from './app.module.js';
import { createServer } from './http/create-server.js';

export interface StartOptions extends AppOptions {
  host: string;
  port: number;
}

/** Disposing of it shuts the process's roles down, in the order that `AppModule` describes. */
export interface RunningServer extends AsyncDisposable {
  /** Includes the base path. */
  url: string;
}

export async function startServer(options: StartOptions): Promise<RunningServer> {
  const { host, port, basePath = '' } = options;
  await using cleanupOnError = new AsyncDisposableStack();
  const app = await startApp(options, cleanupOnError);
  const url = (await listenOnPort(app, host, port)) + basePath;
  const resources = cleanupOnError.move();
  return { url, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

/** Starts the roles without listening. Disposing of `resources` shuts them down, after a failed start too. */
export async function startApp(options: AppOptions, resources: AsyncDisposableStack): Promise<NestFastifyApplication> {
  // An invalid proxy variable fails the start, and not the first request.
  readProxyServers();
  const app = resources.adopt(await createServer(await AppModule.forRoot(options, resources), options), closeApp);
  await app.init();
  await app.getHttpAdapter().getInstance().ready();
  return app;
}

async function listenOnPort(app: NestFastifyApplication, host: string, port: number): Promise<string> {
  try {
    // A burst of new connections waits in the kernel's backlog instead of being refused.
    await app.listen({ host, port, backlog: 4096 });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === 'EADDRINUSE' ? 'the port is in use. Choose another with --port.' : message;
    throw new StartError(`Cannot listen on ${host}:${port}: ${cause}`);
  }
  return app.getUrl();
}

/** The runner bounds its own drain. The hooks after it write to Redis, and never return while that is unavailable. */
async function closeApp(app: NestFastifyApplication): Promise<void> {
  const { shutdownState, tracing } = app.get(AppModule);
  const redis = app.get(RedisConnections);
  const closed = app.close();
  await Promise.race([closed, shutdownState.drained]);
  await waitAtMost(SHUTDOWN_WRITE_TIMEOUT_MS, closed);
  // This rejects the pending writes, so that the remaining hooks run.
  redis[Symbol.dispose]();
  await waitAtMost(SHUTDOWN_WRITE_TIMEOUT_MS, Promise.allSettled([closed, tracing?.flushAndStop()]));
}
