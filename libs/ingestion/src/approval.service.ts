import { Injectable } from '@nestjs/common';
import { Config } from '#libs/config';
import { EventStore, SessionQueryService } from '#libs/event-store';
import { CommandRejectedError, getApprovalAddresses, type EventOf, type ApprovalDecisionInput } from '#libs/session';
import type { CallerIdentity } from './caller-kind.js';
import { resolveApproverRole } from './policy.js';
import { RouteAccessService } from './routes/route-access.service.js';

const SCAN_PAGE_SIZE = 1000;

/** Records decisions on tool calls that await approval. */
@Injectable()
export class ApprovalService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly config: Config,
    private readonly routeAccess: RouteAccessService,
  ) {}

  async decideApproval(
    key: string,
    decision: ApprovalDecisionInput,
    caller: CallerIdentity,
  ): Promise<EventOf<'approval.decided'>> {
    const { callId, sender } = decision;
    const role = resolveApproverRole(this.config, sender, caller.kind);
    await this.routeAccess.assertCanUseRoutes(key, caller.tenant, getApprovalAddresses);
    const request = decision.request ?? (await this.findOnlyRequest(key, callId));
    try {
      const [decided] = await this.eventStore
        .getSession(key)
        .executeWithTimeout({ type: 'decideApproval', decision: { ...decision, request }, role });
      return decided as EventOf<'approval.decided'>;
    } catch (error) {
      const isConflict = error instanceof CommandRejectedError && error.code === 'conflict';
      if (!isConflict || callId === undefined || (await this.queries.hasApprovalRequest(key, callId))) throw error;
      throw new CommandRejectedError('not-found', 'The session has asked for no approval of a call with this id.');
    }
  }

  /** A model may reuse a call's id, and a late decision on one call must not apply to the next. */
  private async findOnlyRequest(key: string, callId?: string): Promise<number | undefined> {
    if (callId === undefined || !(await this.queries.hasApprovalRequest(key, callId))) return undefined;
    let request: number | undefined;
    for (let afterSeq = 0; ; afterSeq += SCAN_PAGE_SIZE) {
      const events = await this.queries.getEvents(key, afterSeq, SCAN_PAGE_SIZE);
      for (const event of events) {
        if (event.type !== 'approval.requested' || event.callId !== callId) continue;
        if (request !== undefined)
          throw new CommandRejectedError(
            'conflict',
            'Several requests have had this call id. Set `request` to the number of one.',
          );
        request = event.seq;
      }
      if (events.length < SCAN_PAGE_SIZE) return request;
    }
  }
}
