import { Injectable } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { logger } from '#libs/common/logger';
import { CommandRejectedError } from '#libs/session';
import { setRetryAfter } from '../http/problem.js';
import type { LoginCaller } from './caller.js';
import { Credentials, LOGIN_TTL_SECONDS } from './credentials.js';
import { GuessLimiter } from './guess-limiter.js';
import { sendLoginPage, sendLogoutFailurePage } from './login-pages.js';
import { LoginRepository } from './login.repository.js';
import { isCrossOrigin, isPageNavigation } from './network.js';

const LOGIN_COOKIE = 'steerq_login';
/** A path on this origin. Browsers read `//host` and `/\host` as another host. */
const LOCAL_PATH_PATTERN = /^\/(?![/\\])[!-~]*$/;

interface LoginRoute {
  Body?: string;
  Querystring: { next?: unknown };
}

/** The operator's login cookie: `/login` issues it for the operator token, and `/logout` revokes it. */
@Injectable()
export class LoginService {
  constructor(
    private readonly credentials: Credentials,
    private readonly guessLimiter: GuessLimiter,
    private readonly logins: LoginRepository,
  ) {}

  async registerRoutes(fastify: FastifyInstance): Promise<void> {
    const { fastifyCookie } = await import('@fastify/cookie');
    await fastify.register(fastifyCookie, { hook: false });

    // Not awaited, so that the routes get the error handler that Nest sets later.
    void fastify.register((scope, _options, done) => {
      const routeOptions = { config: { isPublic: true }, bodyLimit: 8192 };
      scope.removeAllContentTypeParsers();
      scope.addContentTypeParser('*', { parseAs: 'string' }, (_request, text, parsed) => parsed(null, text));

      scope.get('/login', routeOptions, (_request, reply) => sendLoginPage(reply));
      scope.post<LoginRoute>('/login', routeOptions, (request, reply) => this.logIn(request, reply));
      scope.post('/logout', routeOptions, (request, reply) => this.logOut(request, reply));
      done();
    });
  }

  /** If Redis cannot confirm that the cookie is not revoked, this rejects, except on a route with `hasNoData`. */
  async identifyOperator(request: FastifyRequest): Promise<LoginCaller | undefined> {
    const caller = await this.verifyCookie(request).catch((error: unknown) => {
      // A browser whose cookie was signed with an earlier token must reach the login form, even past the limit.
      if (!isPageNavigation(request)) throw error;
    });
    if (!caller) return undefined;
    try {
      return (await this.logins.isRevoked(caller.login.id)) ? undefined : caller;
    } catch (error) {
      if (request.routeOptions.config.hasNoData) return caller;
      throw error;
    }
  }

  private async logIn(request: FastifyRequest<LoginRoute>, reply: FastifyReply): Promise<FastifyReply> {
    const { headers, body, query, socket } = request;
    if (isCrossOrigin(headers)) throw new CommandRejectedError('forbidden', "Log in from steerq's own page.");
    const token = new URLSearchParams(body).get('token')?.trim();
    try {
      const caller = token
        ? await this.guessLimiter.checkCredential(socket, () => this.credentials.verifySecret(token) ?? 'wrong')
        : undefined;
      if (caller?.kind !== 'operator') return sendLoginPage(reply.code(401), 'That is not the operator token.');
    } catch (error) {
      if (!(error instanceof CommandRejectedError)) throw error;
      return sendLoginPage(setRetryAfter(reply.code(429), error.retryAfterMs), error.message);
    }

    const cookie = serializeLoginCookie(request, await this.credentials.createLoginCookie(), LOGIN_TTL_SECONDS);
    const redirectPath = typeof query.next === 'string' && LOCAL_PATH_PATTERN.test(query.next) ? query.next : '/';
    return reply.header('set-cookie', cookie).redirect(request.server.basePath + redirectPath, 303);
  }

  private async logOut(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    if (isCrossOrigin(request.headers)) throw new CommandRejectedError('forbidden', "Log out from steerq's own page.");
    const caller = await this.verifyCookie(request);
    try {
      if (caller) await this.logins.revokeLogin(caller.login);
    } catch (error) {
      logger.warn({ cause: (error as Error).message }, 'A login could not be revoked');
      // The browser keeps the cookie, because a retry needs it.
      return sendLogoutFailurePage(setRetryAfter(reply.code(503)));
    }
    return reply
      .header('set-cookie', serializeLoginCookie(request, '', 0))
      .redirect(`${request.server.basePath}/login`, 303);
  }

  private async verifyCookie({ server, headers, socket }: FastifyRequest): Promise<LoginCaller | undefined> {
    const cookie = server.parseCookie(headers.cookie ?? '')[LOGIN_COOKIE];
    if (!cookie || isCrossOrigin(headers)) return undefined;
    return this.guessLimiter.checkCredential(socket, () => this.credentials.verifyLoginCookie(cookie));
  }
}

const serializeLoginCookie = ({ server, headers }: FastifyRequest, value: string, maxAge: number): string =>
  server.serializeCookie(LOGIN_COOKIE, value, {
    path: server.basePath || '/',
    httpOnly: true,
    sameSite: 'strict',
    secure: headers.origin?.startsWith('https:'),
    maxAge,
  });
