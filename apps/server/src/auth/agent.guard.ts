import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { AgentAccessService } from './agent-access.service.js';

/** Checks the agent of the session on every route that has a `:key`. */
@Injectable()
export class AgentGuard implements CanActivate {
  constructor(private readonly agentAccess: AgentAccessService) {}

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const { caller, params } = context.getArgByIndex<FastifyRequest<{ Params: { key?: string } }>>(0);
    if (params.key === undefined || !this.agentAccess.isRestricted(caller)) return true;
    return this.agentAccess.assertAccess(caller, params.key).then(() => true);
  }
}
