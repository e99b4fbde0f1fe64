import {
  fastify as createFastify,
  type FastifyInstance,
  type FastifyPluginAsync,
  type RouteHandlerMethod,
} from 'fastify';
import { CommandRejectedError } from '#libs/session';
import { sendError } from '../http/problem.js';
import { PAGE_HEADERS } from './page-headers.js';

export type PluginLoader = () => Promise<FastifyPluginAsync>;

/**
 * Loads a plugin on its first request, because importing Bull Board and @fastify/static would add over 70 ms to every
 * start. A listening Fastify accepts no new routes, so the plugin gets its own instance, behind `AuthenticationHook`.
 */
export function createLazyHandler(prefix: string, loadPlugin: PluginLoader): RouteHandlerMethod {
  let instancePromise: Promise<FastifyInstance> | undefined;
  return async (request, reply) => {
    const instance = await (instancePromise ??= loadPlugin().then((plugin) =>
      createPluginInstance(plugin, prefix, request.server.basePath),
    ));
    reply.hijack();
    instance.routing(request.raw, reply.raw);
  };
}

async function createPluginInstance(
  plugin: FastifyPluginAsync,
  prefix: string,
  basePath: string,
): Promise<FastifyInstance> {
  const instance = createFastify({ routerOptions: { maxParamLength: 4096 } });
  instance.decorate('basePath', basePath);
  // The outer server has consumed the body, and no plugin uses one.
  for (const method of instance.supportedMethods)
    instance.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  instance.addHook('onRequest', async (_request, reply) => void reply.headers(PAGE_HEADERS));
  instance.setErrorHandler((error, _request, reply) => sendError(reply, error));
  instance.setNotFoundHandler((_request, reply) =>
    sendError(reply, new CommandRejectedError('not-found', `${basePath}${prefix} has no such page.`)),
  );
  await instance.register(plugin, { prefix });
  await instance.ready();
  return instance;
}
