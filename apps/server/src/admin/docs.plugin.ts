import { readFile } from 'node:fs/promises';
import { fastifyStatic } from '@fastify/static';
import type { FastifyPluginAsync } from 'fastify';
import { resolvePackagePath } from '#libs/common';
import { HTML_CONTENT_TYPE } from './page-headers.js';

const SWAGGER_UI_DIRECTORY = resolvePackagePath('dist/swagger-ui');
const OPENAPI_FILE = resolvePackagePath('dist/openapi.json');

const renderPage = (basePath: string): string => `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>steerq API</title>
<link rel="icon" href="${basePath}/docs/favicon-32x32.png">
<link rel="stylesheet" href="${basePath}/docs/swagger-ui.css">
<nav class="swagger-ui"><p class="wrapper"><a href="${basePath}/">Console</a></p></nav>
<div id="docs"></div>
<script src="${basePath}/docs/swagger-ui-bundle.js"></script>
<script src="${basePath}/docs/start.js"></script>
</html>`;

const renderStartScript = (basePath: string): string =>
  `SwaggerUIBundle({ url: '${basePath}/docs/openapi.json', dom_id: '#docs', validatorUrl: null });`;

/** Swagger UI and the OpenAPI document, which scripts/build-openapi.mjs generates. */
export const docsPlugin: FastifyPluginAsync = async (fastify) => {
  const { basePath } = fastify;
  await fastify.register(fastifyStatic, { root: SWAGGER_UI_DIRECTORY, serve: false });
  fastify.get('/', (_request, reply) => reply.type(HTML_CONTENT_TYPE).send(renderPage(basePath)));
  fastify.get('/start.js', (_request, reply) => reply.type('text/javascript').send(renderStartScript(basePath)));
  fastify.get('/openapi.json', async () => ({
    ...(JSON.parse(await readFile(OPENAPI_FILE, 'utf8')) as object),
    ...(basePath && { servers: [{ url: basePath }] }),
  }));
  for (const file of ['swagger-ui.css', 'swagger-ui-bundle.js', 'favicon-32x32.png'])
    fastify.get(`/${file}`, (_request, reply) => reply.sendFile(file));
};
