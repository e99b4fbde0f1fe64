import { Injectable, Optional, UnauthorizedException } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Config } from '#libs/config';
import { PATH_SEGMENT } from '#libs/ingestion';
import { CommandRejectedError, getRootKey } from '#libs/session';
import { ShutdownState } from '../health/shutdown-state.js';
import { createUnknownRouteError } from '../http/unknown-route.js';
import { assertSessionAccess, HOST, OPERATOR, type Caller } from './caller.js';
import { Credentials } from './credentials.js';
import { GuessLimiter } from './guess-limiter.js';
import { HostAccess } from './host-access.js';
import { LoginService } from './login.service.js';
import { findProxyHeader, isCrossOrigin, isLoopback, isPageNavigation } from './network.js';
import { assertPermission, type Permission } from './permission.js';

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }
  interface FastifyContextConfig {
    isPublic?: boolean;
    permission?: Permission;
    /** The response reveals nothing, so a login cookie suffices while Redis cannot confirm that it is not revoked. */
    hasNoData?: boolean;
  }
}

const BEARER_PATTERN = /^bearer +(.+)/i;

/**
 * Identifies the caller, and enforces the route's `@RequirePermission` and the caller's access to its `:key`.
 *
 * It is a Fastify `onRequest` hook because a Nest guard runs only after the body is read (up to 384 MiB for an import),
 * and only for controllers, which the admin pages are not.
 */
@Injectable()
export class AuthenticationHook {
  constructor(
    private readonly config: Config,
    private readonly shutdownState: ShutdownState,
    private readonly guessLimiter: GuessLimiter,
    // Both are absent without an operator token.
    @Optional() private readonly credentials?: Credentials,
    @Optional() private readonly loginService?: LoginService,
    // Present only under a host application.
    @Optional() private readonly hostAccess?: HostAccess,
  ) {}

  async registerHook(fastify: FastifyInstance): Promise<void> {
    await this.loginService?.registerRoutes(fastify);
    fastify.decorateRequest('caller');
    fastify.addHook('onRequest', (request, reply) => this.authorizeRequest(request, reply));
  }

  private async authorizeRequest(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply | void> {
    const { url: routeUrl, config: routeConfig } = request.routeOptions;
    if (routeConfig.isPublic) return;
    const caller = await this.identifyCaller(request);
    if (!caller) return requestCredentials(request, reply);
    if (routeUrl === undefined) throw createUnknownRouteError(request, reply);
    if (caller !== HOST) assertPermission(caller, routeConfig.permission ?? 'admin');

    const { key, id } = request.params as { key?: string; id?: string };
    assertPathSegment('session key', key && getRootKey(key));
    assertPathSegment('message id', id);
    if (key !== undefined) assertSessionAccess(caller, key);
    // The host has no other replica to try, and its tools may write while their runs drain.
    if (request.method !== 'GET' && caller !== HOST) this.shutdownState.assertNotShuttingDown();
    request.caller = caller;
  }

  private async identifyCaller(request: FastifyRequest): Promise<Caller | undefined> {
    const { credentials, hostAccess } = this;
    if (hostAccess?.isHostRequest(request)) return HOST;
    hostAccess?.assertRouteServed(request);
    if (!credentials) return identifyLocalOperator(request, this.config.access.origins);

    const { headers, method, socket } = request;
    const bearerToken = BEARER_PATTERN.exec(headers.authorization ?? '')?.[1];
    if (bearerToken)
      return this.guessLimiter.checkCredential<Caller>(
        socket,
        () => credentials.verifySecret(bearerToken) ?? credentials.verifyBrowserToken(bearerToken),
      );

    // EventSource cannot set headers. URLs are logged, so the query accepts only a short-lived token.
    const { access_token: queryToken } = request.query as Record<string, unknown>;
    if (method === 'GET' && typeof queryToken === 'string' && queryToken)
      return this.guessLimiter.checkCredential(socket, () => credentials.verifyBrowserToken(queryToken));

    return this.loginService?.identifyOperator(request);
  }
}

/** Without an operator token, any local client is the operator, except a proxy or a web page from another origin. */
function identifyLocalOperator({ hostname, headers }: FastifyRequest, allowedOrigins: string[]): Caller {
  const proxyHeader = findProxyHeader(headers);
  if (proxyHeader)
    throw new CommandRejectedError(
      'forbidden',
      `The request has the header ${proxyHeader}, so it came through a proxy. Set STEERQ_TOKEN to serve such requests.`,
    );
  if (!isLoopback(hostname))
    throw new CommandRejectedError(
      'forbidden',
      'The Host must be localhost or a loopback address, unless STEERQ_TOKEN is set.',
    );
  if (isCrossOrigin(headers) && !allowedOrigins.includes(headers.origin ?? ''))
    throw new CommandRejectedError('forbidden', "The request's Origin is not in access.origins.");
  return OPERATOR;
}

/** Redirects a page navigation to the login form, and rejects any other request with a 401. */
function requestCredentials(request: FastifyRequest, reply: FastifyReply): FastifyReply {
  if (isPageNavigation(request))
    return reply.redirect(`${request.server.basePath}/login?next=${encodeURIComponent(request.url)}`, 303);
  throw new UnauthorizedException(
    request.headers.authorization
      ? 'The Authorization header must be "Bearer" and a known token or key that has not expired.'
      : 'Send a token or key as "Authorization: Bearer".',
  );
}

function assertPathSegment(description: string, value?: string): void {
  if (value !== undefined && !PATH_SEGMENT.pattern.test(value))
    throw new CommandRejectedError('invalid', `The ${description} ${PATH_SEGMENT.message}.`);
}
