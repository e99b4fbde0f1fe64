import { BadRequestException, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { normalizeName } from '#libs/config';
import { ArchiveUnavailableError, EventStore, SessionListService, type SessionFilter } from '#libs/event-store';
import { DeliveryRetryService, RetryService } from '#libs/ingestion';
import {
  CommandRejectedError,
  getOpenApprovals,
  type ApprovalPage,
  type Delivery,
  type FailureReport,
  type ListedApproval,
  type ListedSession,
  type SessionCounts,
  type SessionPage,
  type SessionState,
} from '#libs/session';
import { AgentAccessService } from '../auth/agent-access.service.js';
import { assertSessionAccess, getAllowedAgents, type Caller } from '../auth/caller.js';
import {
  DEFAULT_SESSIONS_PER_PAGE,
  MAX_LOADED_SESSIONS,
  type FailureSelectionDto,
  type FilterQuery,
  type ListApprovalsQuery,
  type ListSessionsQuery,
} from './triage.dto.js';

const CONCURRENCY = 8;

/** One session's selected failures. */
interface Failures {
  key: string;
  messageIds: string[];
  deliveries: readonly Delivery[];
}

/** Yields how many of the failures each of its steps has resolved. */
type FailureAction = (failures: Failures) => AsyncIterable<number>;

/** Finds the sessions that need attention, among those that the caller may access, and resolves their failures. */
@Injectable()
export class TriageService {
  constructor(
    private readonly sessionList: SessionListService,
    private readonly eventStore: EventStore,
    private readonly retries: RetryService,
    private readonly deliveryRetries: DeliveryRetryService,
    private readonly agentAccess: AgentAccessService,
  ) {}

  async listSessions(caller: Caller, query: ListSessionsQuery): Promise<SessionPage> {
    const { status, cursor, limit = DEFAULT_SESSIONS_PER_PAGE } = query;
    const filter = this.createFilter(caller, query);
    const page = await this.sessionList.listSessions({
      ...filter,
      status: status || undefined,
      cursor: cursor || undefined,
      limit,
    });
    // A key may have been erased and reused for another agent since the scan.
    return { ...page, sessions: this.agentAccess.filterSessions(caller, page.sessions) };
  }

  countSessions(caller: Caller, query: FilterQuery): Promise<SessionCounts> {
    return this.sessionList.countSessions(this.createFilter(caller, query));
  }

  async listApprovals(caller: Caller, query: ListApprovalsQuery): Promise<ApprovalPage> {
    const { sessions, ...page } = await this.listSessions(
      caller,
      Object.assign(query, { status: 'approval' as const }),
    );
    const approvals = await Promise.all(sessions.map((session) => this.readApprovals(session)));
    return { approvals: approvals.flat(), ...page };
  }

  retryFailures(caller: Caller, selection: FailureSelectionDto): Promise<FailureReport> {
    return this.processFailures(caller, selection, (failures) => this.retrySession(caller, failures));
  }

  dismissFailures(caller: Caller, selection: FailureSelectionDto): Promise<FailureReport> {
    return this.processFailures(caller, selection, (failures) => this.dismissSession(failures));
  }

  private createFilter(caller: Caller, { search, tenant = '', agent = '' }: FilterQuery): SessionFilter {
    const allowedAgents = this.agentAccess.isRestricted(caller) ? getAllowedAgents(caller) : undefined;
    const agentName = normalizeName(agent);
    return {
      prefix: caller.kind === 'key' ? caller.prefix : undefined,
      search: search?.trim(),
      tenant: normalizeName(tenant) || undefined,
      agents: agentName ? [agentName].filter((name) => this.agentAccess.canAccessAgent(caller, name)) : allowedAgents,
    };
  }

  private async readApprovals({ key: sessionKey, sender, agent, tenant }: ListedSession): Promise<ListedApproval[]> {
    return getOpenApprovals(await this.eventStore.getCurrentState(sessionKey), Date.now()).map(
      ({ seq, callId, name, args, expiresAt, taskId }) => ({
        sessionKey,
        seq,
        callId,
        name,
        args,
        expiresAt,
        taskId,
        sender,
        agent,
        tenant,
      }),
    );
  }

  private async processFailures(
    caller: Caller,
    selection: FailureSelectionDto,
    action: FailureAction,
  ): Promise<FailureReport> {
    const { status, until = Date.now(), dryRun } = selection;
    const { sessions, ...page } = await this.selectSessions(caller, selection);
    const report: FailureReport = { count: 0, sessionCount: 0, rejections: [], until, ...page };

    await pLimit(CONCURRENCY).map(sessions, async ({ key }) => {
      let count = 0;
      try {
        const failures = selectFailures(key, await this.eventStore.getCurrentState(key), status, until);
        const selectedCount = failures.messageIds.length + failures.deliveries.length;
        if (dryRun || selectedCount === 0) count = selectedCount;
        else for await (const stepCount of action(failures)) count += stepCount;
      } catch (error) {
        if (!isSessionError(error)) throw error;
        report.rejections.push({ sessionKey: key, error: error.message });
      }
      report.count += count;
      if (count > 0) report.sessionCount++;
    });
    return report;
  }

  private async selectSessions(
    caller: Caller,
    { session, status, search, tenant, agent, cursor }: FailureSelectionDto,
  ): Promise<Omit<SessionPage, 'sessions'> & { sessions: { key: string }[] }> {
    if (session === undefined)
      return this.listSessions(caller, { status, search, tenant, agent, cursor, limit: MAX_LOADED_SESSIONS });
    if (search || tenant || agent || cursor)
      throw new BadRequestException('session cannot be combined with search, tenant, agent or cursor.');
    assertSessionAccess(caller, session);
    await this.agentAccess.assertAccess(caller, session);
    return { sessions: [{ key: session }] };
  }

  private async *retrySession(caller: Caller, { key, messageIds, deliveries }: Failures): AsyncGenerator<number> {
    yield* this.retries.retryMessages(key, messageIds, caller);
    yield await this.deliveryRetries.retryDeliveries(key, deliveries, caller.tenant);
  }

  private async *dismissSession({ key, messageIds, deliveries }: Failures): AsyncGenerator<number> {
    const command = { type: 'dismissFailures', messageIds, deliverySeqs: deliveries.map(({ seq }) => seq) } as const;
    for (const event of await this.eventStore.getSession(key).executeWithTimeout(command))
      if (event.type === 'failures.dismissed') yield event.messageIds.length + event.deliverySeqs.length;
  }
}

function selectFailures(
  key: string,
  { failures = [], outbox }: SessionState,
  status: FailureSelectionDto['status'],
  until: number,
): Failures {
  return {
    key,
    messageIds: status === 'failed' ? failures.filter(({ at }) => at <= until).map(({ messageId }) => messageId) : [],
    deliveries: status === 'undelivered' && outbox ? outbox.failed.filter(({ failure }) => failure!.at <= until) : [],
  };
}

/** Whether `error` concerns only one session, so that the others can proceed. */
const isSessionError = (error: unknown): error is Error =>
  error instanceof CommandRejectedError || error instanceof ArchiveUnavailableError;
