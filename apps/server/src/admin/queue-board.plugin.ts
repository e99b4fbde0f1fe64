import { createBullBoard } from '@bull-board/api';
import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import type { UIConfig } from '@bull-board/api/typings/app';
import { FastifyAdapter } from '@bull-board/fastify';
import type { Queue } from 'bullmq';
import type { FastifyPluginAsync } from 'fastify';
import type { RedisConnections } from '#libs/redis';
import { CommandRejectedError } from '#libs/session';
import { SESSIONS_QUEUE } from '#libs/session-queue';
import { sendError } from '../http/problem.js';

// Running a job early or again is safe. Pausing, editing or removing jobs would stall sessions.
const SAFE_ACTION_PATTERN = /\/(promote|retry|retry\/:queueStatus)$/;
// Bull Board shows all of a queue's actions or none, so CSS hides the unsafe ones. Its class names end in a hash, and
// its labels are translated. In order: a job's actions except Retry (first of four) and Promote (first of five);
// Clean all; editing a queue's settings; releasing a rate limit; a queue's menu; the board's menu except sorting.
const UNSAFE_ACTIONS_STYLE = `<style>
  [class^='jobActions-'] > li:not(:first-child:nth-last-child(n + 4)),
  [class^='queueActions-'] > li:last-child,
  [class^='editButton-'],
  button[class^='badge-'],
  button[class^='trigger-'][aria-haspopup='menu'],
  [class^='dropdown-']:has(> [class^='subTrigger-']) > :is([class^='item-'], [role='separator']) { display: none !important }
</style>`;
// Bull Board reports success for any response without an `error` field, such as a problem document or a proxy's 502.
// After a 401, the reload leads to the login form.
const ERROR_HANDLING_SCRIPT = `{
  const { send } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.send = function (body) {
    this.addEventListener('load', () => {
      if (this.status < 400) return;
      if (this.status === 401) location.reload();
      const problem = /json/.test(this.getResponseHeader('content-type')) ? JSON.parse(this.responseText) : {};
      const failure = { error: 'The request failed (HTTP ' + this.status + ')', message: problem.detail, ...problem };
      Object.defineProperty(this, 'responseText', { value: JSON.stringify(failure) });
    });
    send.call(this, body);
  };
}`;
// Bull Board's own `miscLinks` are hidden in a menu.
const CONSOLE_LINK_STYLE =
  'position: fixed; right: 1rem; bottom: 1rem; z-index: 10; padding: 0.5rem 1rem; border: 1px solid; border-radius: 0.5rem; background: Canvas; color: CanvasText';
const EXTERNAL_LINK_PATTERN = /<link href="https:[^>]*>/g;

function createUiConfig(basePath: string): UIConfig {
  const iconPath = `${basePath}/console/icon.svg`;
  return {
    boardTitle: 'steerq',
    boardLogo: { path: iconPath },
    favIcon: { default: iconPath, alternative: iconPath },
    hideDocsLink: true,
  };
}

const customizePage = (html: string, basePath: string): string =>
  html
    .replace(EXTERNAL_LINK_PATTERN, '')
    .replace('</head>', `${UNSAFE_ACTIONS_STYLE}<script src="error-handling.js"></script></head>`)
    .replace('</body>', `<a href="${basePath}/" style="${CONSOLE_LINK_STYLE}">Console</a></body>`);

/** Session jobs are derived from the log, so their queues are read-only. */
const createQueueAdapter = (queue: Queue, basePath: string): BullMQAdapter =>
  new BullMQAdapter(queue, {
    readOnlyMode: queue.name.startsWith(SESSIONS_QUEUE),
    externalJobUrl: ({ data }: { data: { session?: string } }) => ({
      displayText: 'Open the session',
      href: `${basePath}/#sessions?${new URLSearchParams({ key: data.session ?? '' }).toString()}`,
    }),
  });

/** Bull Board, without its web fonts and its unsafe actions. */
export const createQueueBoardPlugin =
  (queues: readonly Queue[], redis: RedisConnections): FastifyPluginAsync =>
  async (fastify) => {
    const { basePath, prefix } = fastify;
    const serverAdapter = new FastifyAdapter().setBasePath(basePath + prefix);
    createBullBoard({
      queues: queues.map((queue) => createQueueAdapter(queue, basePath)),
      serverAdapter,
      options: { uiConfig: createUiConfig(basePath) },
    });
    fastify.addHook('onRequest', ({ method, routeOptions: { url: route = '' } }, reply, done) => {
      // Thrown errors would reach Bull Board's own handler, which returns 500 for all of them.
      const rejectRequest = (error: unknown): void => sendError(reply, error);
      if (method !== 'GET' && method !== 'HEAD' && !SAFE_ACTION_PATTERN.test(route))
        rejectRequest(
          new CommandRejectedError('forbidden', 'Jobs can only be promoted or retried here. Use /stop to cancel work.'),
        );
      // BullMQ would block while Redis is unavailable.
      else if (route.includes('/api/')) redis.assertAvailable().then(() => done(), rejectRequest);
      else done();
    });
    fastify.addHook('onSend', async (_request, reply, body) =>
      typeof body === 'string' && String(reply.getHeader('content-type')).startsWith('text/html')
        ? customizePage(body, basePath)
        : body,
    );
    fastify.get('/error-handling.js', (_request, reply) => reply.type('text/javascript').send(ERROR_HANDLING_SCRIPT));
    await fastify.register(serverAdapter.registerPlugin());
  };
