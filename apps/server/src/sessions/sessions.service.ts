import { Injectable } from '@nestjs/common';
import { SessionQueryService } from '#libs/event-store';
import { IngestionService, RetryService } from '#libs/ingestion';
import {
  CommandRejectedError,
  createSessionNotFoundError,
  type ChatEvent,
  type ChatSession,
  type Message,
  type SessionEvent,
  type SessionView,
  type SkippedEvents,
} from '#libs/session';
import { AgentAccessService } from '../auth/agent-access.service.js';
import { assertIsAuthor, hasFullView, type Caller } from '../auth/caller.js';
import { projectMessage, projectSession } from './caller-view.js';
import { readChatPage } from './chat-page.js';
import { MAX_EVENTS_PER_PAGE, type EventsQuery } from './sessions.dto.js';

/** The operations that return a 404 for missing data, or whose authorization depends on stored data. */
@Injectable()
export class SessionsService {
  constructor(
    private readonly ingestion: IngestionService,
    private readonly retries: RetryService,
    private readonly queries: SessionQueryService,
    private readonly agentAccess: AgentAccessService,
  ) {}

  async getSession(caller: Caller, key: string): Promise<SessionView | ChatSession> {
    const session = await this.queries.getSessionView(key);
    if (!session) throw createSessionNotFoundError(key);
    return projectSession(caller, session);
  }

  async getEvents(
    caller: Caller,
    key: string,
    { after = 0, limit = MAX_EVENTS_PER_PAGE }: EventsQuery,
  ): Promise<(SessionEvent | ChatEvent | SkippedEvents)[]> {
    const cursor = await this.queries.resolveCursor(key, after);
    const events = hasFullView(caller)
      ? await this.queries.getDurableEvents(key, cursor, limit)
      : await readChatPage(
          (afterSeq, readSize) => this.queries.getDurableEvents(key, afterSeq, readSize),
          cursor,
          limit,
        );
    // The session may have been created since `AgentGuard` ran.
    await this.agentAccess.assertAccess(caller, key);
    return events;
  }

  async getMessage(key: string, id: string): Promise<Message> {
    const message = await this.queries.getMessage(key, id);
    if (!message) throw new CommandRejectedError('not-found', `This session has no message ${JSON.stringify(id)}.`);
    return message;
  }

  async getAttachment(key: string, id: string): Promise<Buffer> {
    const bytes = await this.queries.getAttachment(key, id);
    if (!bytes) throw new CommandRejectedError('not-found', 'The session has no attachment with this id.');
    return bytes;
  }

  async editMessage(caller: Caller, key: string, id: string, text: string): Promise<Message> {
    await this.assertCanChangeMessage(caller, key, id);
    const browserSender = caller.kind === 'browser' ? caller.sender : undefined;
    return projectMessage(caller, await this.ingestion.editMessage(key, id, text, browserSender, caller.tenant));
  }

  async withdrawMessage(caller: Caller, key: string, id: string): Promise<Message> {
    await this.assertCanChangeMessage(caller, key, id);
    return projectMessage(caller, await this.ingestion.withdrawMessage(key, id));
  }

  async retryMessage(caller: Caller, key: string, id: string, wholeRun?: boolean): Promise<Message> {
    const message = await this.getMessage(key, id);
    if (caller.kind === 'browser') assertIsAuthor(caller, message);
    return this.retries.retryMessage(key, message, caller, wholeRun);
  }

  private async assertCanChangeMessage(caller: Caller, key: string, id: string): Promise<void> {
    if (caller.kind !== 'browser') return;
    const message = await this.getMessage(key, id);
    if (message.kind) throw new CommandRejectedError('forbidden', 'A browser token cannot change an event.');
    assertIsAuthor(caller, message);
  }
}
