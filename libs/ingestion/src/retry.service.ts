import { Injectable, Optional } from '@nestjs/common';
import { Config } from '#libs/config';
import {
  DuplicateMessageError,
  EventStore,
  FailureQueryService,
  PrivateValueRepository,
  SessionQueryService,
  type PrivateValues,
} from '#libs/event-store';
import {
  CommandRejectedError,
  getContextField,
  getOwnContextFields,
  getRetryId,
  isChatOutlet,
  isSameRoute,
  isSameSender,
  type FailedMessage,
  type InboundMessage,
  type Message,
  type Retry,
  type SessionState,
} from '#libs/session';
import { LocalRunStarter } from '#libs/session-queue';
import type { CallerIdentity, CallerKind } from './caller-kind.js';
import { ChatMigrationRepository } from './chat-migration.repository.js';
import { createRetry } from './retry-policy.js';
import { RouteAccessService } from './routes/route-access.service.js';
import { getSenderKey, SenderRateLimiter } from './sender-rate-limiter.js';

/** Who asks for a retry. */
interface Requester extends Partial<CallerIdentity> {
  /** Replaces the private context of the requester's own failed messages. */
  context?: unknown;
}

interface PreparedRetries {
  retries: Retry[];
  privateValues?: PrivateValues;
}

/** Finds the failed messages that a caller may retry, and retries them. */
@Injectable()
export class RetryService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly failures: FailureQueryService,
    private readonly privateValues: PrivateValueRepository,
    private readonly rateLimiter: SenderRateLimiter,
    private readonly config: Config,
    private readonly routeAccess: RouteAccessService,
    private readonly chatMigrations: ChatMigrationRepository,
    @Optional() private readonly localRunStarter?: LocalRunStarter,
  ) {}

  /** Resolves to the retry of `message`, new or not. `wholeRun` also retries the messages that failed with it. */
  async retryMessage(key: string, message: Message, requester: Requester, wholeRun = false): Promise<Message> {
    const { kind: caller, tenant } = requester;
    const run = await this.failures.findFailedRun(key, message.id);
    const messages = run
      ? await this.failures.getFailedMessages(key, wholeRun ? run : { ...run, messageIds: [message.id] })
      : [];
    if (!messages.some(({ messageId }) => messageId === message.id)) {
      const cause = message.status === 'failed' ? 'was rejected on arrival' : `has the status "${message.status}"`;
      throw new CommandRejectedError('conflict', `The message ${cause}. Only one whose run failed can be retried.`);
    }
    const permitted =
      caller === 'browser' ? messages.filter((failed) => isOwnMessage(failed, message, caller)) : messages;
    const senderKey = caller === 'operator' ? undefined : getSenderKey(message, tenant);
    const retriedIds = await this.appendRetries(key, permitted, requester, senderKey);
    const retry = await this.queries.getMessage(key, getRetryId(message));
    if (retry?.retryOf !== message.id)
      throw new CommandRejectedError(
        'conflict',
        `A rewind has replaced the message, or another has the id "${getRetryId(message)}".`,
      );
    return retriedIds.includes(message.id) ? retry : { ...retry, duplicate: true };
  }

  /** Retries those of `messageIds` that have no retry, a run at a time. Yields how many it has retried of each run. */
  async *retryMessages(key: string, messageIds: readonly string[], requester: Requester): AsyncGenerator<number> {
    const remainingIds = new Set(messageIds);
    for (const id of remainingIds) {
      const run = await this.failures.findFailedRun(key, id);
      if (!run) throw new CommandRejectedError('conflict', `Message ${JSON.stringify(id)} is in no failed run.`);
      const selectedIds = run.messageIds.filter((messageId) => remainingIds.delete(messageId));
      const messages = await this.failures.getFailedMessages(key, { ...run, messageIds: selectedIds });
      const senderKey = requester.kind === 'operator' ? undefined : getSenderKey(messages[0]!, requester.tenant);
      yield (await this.appendRetries(key, messages, requester, senderKey)).length;
    }
  }

  /** What the `/retry` in `request` retries: its sender's messages in their latest failed run on its route. */
  async findOwnRetries(key: string, request: InboundMessage, requester: Requester): Promise<PreparedRetries> {
    for await (const run of this.failures.listFailedRuns(key)) {
      const messages = await this.failures.getFailedMessages(key, run);
      const ownMessages = messages.filter((failed) => isOwnMessage(failed, request, requester.kind));
      if (ownMessages.length > 0) return this.createRetries(key, ownMessages, requester);
    }
    return { retries: [] };
  }

  /** Resolves to the ids of those `messages` that this call retried. */
  private async appendRetries(
    key: string,
    messages: FailedMessage[],
    requester: Requester,
    senderKey?: string,
  ): Promise<string[]> {
    const { retries, privateValues } = await this.createRetries(key, messages, requester);
    if (retries.length === 0) return [];
    if (senderKey !== undefined) await this.rateLimiter.consumeToken(senderKey);
    const session = this.eventStore.getSession(key);
    const uniqueId = retries.map(({ failed }) => getRetryId(failed));
    const appended = session.executeWithTimeout({ type: 'retry', retries }, { uniqueId, privateValues });
    void this.localRunStarter?.tryClaimLocally(session);
    try {
      await appended;
      return retries.map(({ failed }) => failed.messageId);
    } catch (error) {
      // A concurrent call retried some of them, so fewer remain.
      if (error instanceof DuplicateMessageError) return this.appendRetries(key, messages, requester);
      throw error;
    }
  }

  private async createRetries(
    key: string,
    messages: FailedMessage[],
    { tenant: keyTenant, context }: Requester,
  ): Promise<PreparedRetries> {
    const tenant = await this.routeAccess.findWebhookTenant(key);
    const state = await this.eventStore.getCurrentState(key);
    const unretried = await this.failures.excludeReplaced(key, state, messages);
    const retries = await Promise.all(
      unretried.map(async (failed) => createRetry(this.config, failed, tenant, await this.findCurrentChat(failed))),
    );
    if (keyTenant !== undefined)
      for (const { via, failed } of retries) await this.routeAccess.claimRoute({ via, route: failed.route }, keyTenant);

    if (context === undefined) return { retries, privateValues: await this.readFailedContexts(key, state, unretried) };
    return {
      retries: retries.map((retry) => ({ ...retry, hasPrivateContext: true })),
      privateValues: new Map(unretried.map((failed) => [getContextField(getRetryId(failed)), JSON.stringify(context)])),
    };
  }

  private async readFailedContexts(
    key: string,
    state: SessionState,
    messages: FailedMessage[],
  ): Promise<PrivateValues> {
    const values = new Map<string, string>();
    for (const field of messages.flatMap((failed) => getOwnContextFields(state, failed))) {
      const value = await this.privateValues.readFailedValue(key, field);
      if (value !== undefined) values.set(field, value);
    }
    return values;
  }

  private async findCurrentChat({ via, route }: FailedMessage): Promise<string | undefined> {
    return via && route?.chat && isChatOutlet(via) ? this.chatMigrations.findCurrentChat(via, route.chat) : undefined;
  }
}

/** Over HTTP the role must match too, because the retry runs with the failed message's. A bot assigns the current one. */
function isOwnMessage(
  failed: FailedMessage,
  { sender, route }: Pick<Message, 'sender' | 'route'>,
  caller?: CallerKind,
): boolean {
  if (!isSameRoute(failed.route, route)) return false;
  if (sender?.id === undefined) return isSameSender(failed.sender, sender);
  return failed.sender?.id === sender.id && (!caller || failed.sender.role === sender.role);
}
