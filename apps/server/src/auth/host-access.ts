import type { Duplex } from 'node:stream';
import type { FastifyRequest } from 'fastify';
import { hasRole, type ProcessRole } from '#libs/common';
import { CommandRejectedError } from '#libs/session';
import { MISSING_API_ROLE_HINT } from '../http/unknown-route.js';

/** Tells the requests of the application that embeds steerq from those that arrive at its mounted routes. */
export class HostAccess {
  constructor(
    private readonly role: ProcessRole,
    private readonly hostConnections: WeakSet<Duplex>,
  ) {}

  /** The connection identifies the host, so there is no credential that another request could present. */
  isHostRequest({ socket }: FastifyRequest): boolean {
    return this.hostConnections.has(socket);
  }

  /** The API's routes exist in every role for the host, but only the api role serves them to others. */
  assertRouteServed({ routeOptions }: FastifyRequest): void {
    if (!hasRole(this.role, 'api') && routeOptions.url !== '/metrics')
      throw new CommandRejectedError('not-found', MISSING_API_ROLE_HINT);
  }
}
