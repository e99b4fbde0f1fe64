import type { FastifyInstance } from 'fastify';
import { getAgentConfigs, hasNamedAgents, usesDemoModel, type Config } from '#libs/config';
import { HTML_CONTENT_TYPE, STRICT_PAGE_HEADERS } from './page-headers.js';

const renderPage = (basePath: string, bodyAttributes: string): string => `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>steerq</title>
<link rel="icon" href="${basePath}/console/icon.svg">
<link rel="stylesheet" href="${basePath}/console/main.css">
<script type="module" src="${basePath}/console/main.js"></script>
<body ${bodyAttributes}><noscript>The console needs JavaScript.</noscript></body>
</html>`;

/** The page that loads apps/console. It loads during a Redis outage too, so that the console can report it. */
export function registerConsolePage(fastify: FastifyInstance, config: Config): void {
  const agents = getAgentConfigs(config);
  fastify.get('/', { config: { hasNoData: true } }, (_request, reply) => {
    const hasLogin = fastify.hasRoute({ method: 'POST', url: '/logout' });
    const bodyAttributes = [
      hasLogin && 'data-login',
      agents.values().every(usesDemoModel) && 'data-demo',
      // A name has only letters, digits, "-" and "_".
      hasNamedAgents(config) && `data-agents="${agents.keys().toArray().join(' ')}"`,
    ];
    return reply
      .headers(STRICT_PAGE_HEADERS)
      .type(HTML_CONTENT_TYPE)
      .send(renderPage(fastify.basePath, bodyAttributes.filter(Boolean).join(' ')));
  });
}
