import { Injectable } from '@nestjs/common';
import { getAttentionStatuses, type SessionCounts, type SessionPage } from '#libs/session';
import type { SessionFilter } from './index-update.js';
import { SessionListRepository, type SessionListQuery } from './session-list.repository.js';
import { SessionReindexer } from './session-reindexer.service.js';

/** The lists and counts of sessions, including those that an earlier version has written. */
@Injectable()
export class SessionListService {
  constructor(
    private readonly repository: SessionListRepository,
    private readonly reindexer: SessionReindexer,
  ) {}

  async listSessions(query: SessionListQuery): Promise<SessionPage> {
    const isIndexing = !(await this.reindexer.ensureIndexed()) || undefined;
    const { status } = query;
    const page = await this.repository.listSessions(query);
    const { current = [], stale = [] } = Object.groupBy(page.sessions, (session) =>
      !status || status === 'running' || getAttentionStatuses(session).includes(status) ? 'current' : 'stale',
    );
    // During a rolling upgrade, an earlier version's commit updates a session's list item and not its index entries.
    await Promise.all(stale.map(({ key }) => this.reindexer.reindexSession(key)));
    return { ...page, sessions: current, isIndexing };
  }

  async countSessions(filter: SessionFilter): Promise<SessionCounts> {
    const isIndexing = !(await this.reindexer.ensureIndexed()) || undefined;
    return { ...(await this.repository.countSessions(filter)), isIndexing };
  }
}
