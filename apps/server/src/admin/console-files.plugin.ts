import { fastifyStatic } from '@fastify/static';
import type { FastifyPluginAsync } from 'fastify';

/** The bundle that the build makes of apps/console. Only files that exist at the first request are served. */
export const consoleFilesPlugin: FastifyPluginAsync = async (fastify) => {
  await fastify.register(fastifyStatic, { root: new URL('../../../console', import.meta.url), wildcard: false });
};
