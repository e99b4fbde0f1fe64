import { MethodNotAllowedException } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { CommandRejectedError } from '#libs/session';

export const API_METHODS = ['GET', 'POST', 'PATCH', 'DELETE'] as const;
export const MISSING_API_ROLE_HINT = 'This process lacks the api role, which serves the API and the console.';

/** A 405 if the path has a route for another method, and otherwise a 404. */
export function createUnknownRouteError({ method, url, server }: FastifyRequest, reply: FastifyReply): Error {
  // The query may contain a token, so the message omits it.
  const [path = ''] = url.split('?');
  const allowedMethods = API_METHODS.filter((candidate) => server.findRoute({ method: candidate, url: path })).join(
    ', ',
  );
  if (!allowedMethods) {
    const hint = server.hasRoute({ method: 'GET', url: '/docs' })
      ? `${server.basePath}/docs lists the routes.`
      : MISSING_API_ROLE_HINT;
    return new CommandRejectedError('not-found', `There is no ${server.basePath}${path}. ${hint}`);
  }
  reply.header('allow', allowedMethods);
  return new MethodNotAllowedException(`${server.basePath}${path} takes ${allowedMethods}, not ${method}.`);
}
