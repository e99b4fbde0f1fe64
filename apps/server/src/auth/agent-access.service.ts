import { Injectable } from '@nestjs/common';
import { Config, hasNamedAgents } from '#libs/config';
import { EventStore, SessionQueryService } from '#libs/event-store';
import { assertAgentAllowed, DEFAULT_AGENT, type ListedSession } from '#libs/session';
import { getAllowedAgents, type Caller } from './caller.js';

/** Restricts keys and browser tokens to the sessions of their allowed agents, even under their prefix. */
@Injectable()
export class AgentAccessService {
  private readonly isEnabled: boolean;

  constructor(
    private readonly queries: SessionQueryService,
    private readonly eventStore: EventStore,
    config: Config,
  ) {
    this.isEnabled = hasNamedAgents(config);
  }

  isRestricted(caller: Caller): boolean {
    return this.isEnabled && caller.kind !== 'operator';
  }

  async assertAccess(caller: Caller, key: string): Promise<void> {
    if (!this.isRestricted(caller)) return;
    const agent = await this.queries.getAgentName(key);
    if (agent) assertAgentAllowed(agent, getAllowedAgents(caller));
  }

  canAccessAgent(caller: Caller, agent: string): boolean {
    return !this.isEnabled || (getAllowedAgents(caller)?.includes(agent) ?? true);
  }

  filterSessions(caller: Caller, sessions: ListedSession[]): ListedSession[] {
    return sessions.filter(({ agent = DEFAULT_AGENT }) => this.canAccessAgent(caller, agent));
  }

  /** Checks access before each batch, because a session can be created, or erased and recreated, while it is streamed. */
  guardStream<Batch>(caller: Caller, key: string, batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    return this.isRestricted(caller) ? this.assertAccessPerBatch(caller, key, batches) : batches;
  }

  private async *assertAccessPerBatch<Batch>(
    caller: Caller,
    key: string,
    batches: AsyncIterable<Batch>,
  ): AsyncGenerator<Batch> {
    for await (const batch of batches) {
      // The subscription keeps the cached state current.
      const { agent } = this.eventStore.getSession(key).state;
      if (agent) assertAgentAllowed(agent, getAllowedAgents(caller));
      else await this.assertAccess(caller, key);
      yield batch;
    }
  }
}
