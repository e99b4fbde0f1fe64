import { randomUUID } from 'node:crypto';
import { Injectable, Optional } from '@nestjs/common';
import { Config } from '#libs/config';
import { DuplicateMessageError, EventStore, SessionQueryService, type CommandOptions } from '#libs/event-store';
import { StorageUnavailableError } from '#libs/redis';
import {
  applyMessageEvents,
  getContextField,
  getOpenStatus,
  getRetryId,
  createQueuedMessage,
  CommandRejectedError,
  findReservedPrefix,
  getApprovalAddresses,
  getEventAddresses,
  intersectAgents,
  isSameRoute,
  isSameSender,
  parseChatCommand,
  type Command,
  type InboundMessage,
  type Message,
  type MessagePolicy,
  type Sender,
} from '#libs/session';
import { LocalRunStarter } from '#libs/session-queue';
import { TracingService } from '#libs/telemetry';
import type { CallerKind } from './caller-kind.js';
import type { PostMessageDto } from './dto/message.dto.js';
import { getKeyTenant, type MessageSource } from './message-source.js';
import { createAgentSelection, createMessagePolicy, createTenantSelection, assertCommandAllowed } from './policy.js';
import { RetryService } from './retry.service.js';
import { RouteAccessService } from './routes/route-access.service.js';
import { getSenderKey, SenderRateLimiter } from './sender-rate-limiter.js';
import { detectMediaTypes, validateUploads } from './uploads.js';

type MessageVersions = NonNullable<Awaited<ReturnType<SessionQueryService['getMessageVersions']>>>;

/** Turns inbound messages into session commands. Each method resolves only once its events are appended. */
@Injectable()
export class IngestionService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly rateLimiter: SenderRateLimiter,
    private readonly config: Config,
    private readonly retries: RetryService,
    private readonly routeAccess: RouteAccessService,
    @Optional() private readonly localRunStarter?: LocalRunStarter,
    @Optional() private readonly tracing?: TracingService,
  ) {}

  postMessage(key: string, dto: PostMessageDto, source: MessageSource = {}): Promise<Message> {
    if (!this.tracing) return this.receiveMessage(key, dto, source);
    return this.tracing.traceAcceptance(key, source.traceparent, (trace) =>
      this.receiveMessage(key, dto, source, trace),
    );
  }

  /** `browserSender` is the sender of the browser token that makes the edit, if one does, and `tenant` its key's. */
  async editMessage(
    key: string,
    messageId: string,
    text: string,
    browserSender?: Sender,
    tenant?: string,
  ): Promise<Message> {
    await this.routeAccess.assertCanUseRoutes(key, tenant, ({ waiting, scheduled = [] }) =>
      [...waiting, ...scheduled].filter(({ id }) => id === messageId),
    );
    const editor = browserSender && createMessagePolicy(this.config, browserSender, undefined, { caller: 'browser' });
    return this.changeMessage(key, { type: 'edit', messageId, text, editor });
  }

  withdrawMessage(key: string, messageId: string, { suppressNotice = false } = {}): Promise<Message> {
    return this.changeMessage(key, { type: 'withdraw', messageId, suppressNotice });
  }

  /** Without `sender`, the operator or a bot requests the stop, and no role applies. */
  async stopSession(key: string, sender?: Sender, caller?: CallerKind): Promise<void> {
    assertCommandAllowed(this.config, 'stop', sender, caller);
    await this.eventStore.getSession(key).executeWithTimeout({ type: 'stop' });
  }

  private async receiveMessage(
    key: string,
    dto: PostMessageDto,
    source: MessageSource,
    trace?: string,
  ): Promise<Message> {
    const { agents, rejectionNotice, caller, inherited } = source;
    const { id, text, mode, sender, route, agent, kind, wake, scheduledAt, replyTo, forwardedFrom, sentAt } = dto;
    const chatContext =
      source.chatContext ?? ((replyTo ?? forwardedFrom ?? sentAt) ? { replyTo, forwardedFrom, sentAt } : undefined);
    // Someone else wrote a forward's text.
    const commands = chatContext?.forwardedFrom ? false : dto.commands;
    const reservedPrefix = id && findReservedPrefix(id);
    if (reservedPrefix)
      throw new CommandRejectedError(
        'invalid',
        `id ${JSON.stringify(id)} has the reserved prefix "${reservedPrefix}".`,
      );
    if (kind && caller === 'browser')
      throw new CommandRejectedError('forbidden', 'A browser token cannot send an event.');
    const uploads = dto.attachments?.length
      ? validateUploads(await detectMediaTypes(dto.attachments), this.config.limits.attachments)
      : undefined;
    const attachments = uploads?.attachments ?? source.reusedAttachments;
    const via = await this.routeAccess.selectOutlet(key, dto, source);
    const message: InboundMessage = {
      id: id ?? randomUUID(),
      text,
      mode,
      sender,
      route,
      commands,
      kind,
      wake: wake === false ? false : undefined,
      scheduledAt,
      attachments,
      reusesAttachments: source.reusedAttachments && true,
      rewind: source.rewind,
      hasPrivateContext: dto.context !== undefined,
      chatContext,
      via,
      rejectionNotice,
      trace,
      caller: inherited ? inherited.caller : caller,
    };
    const policy = createMessagePolicy(this.config, sender, route, source);
    if (inherited)
      Object.assign(policy, { role: inherited.role, keyAgents: intersectAgents([policy.keyAgents, inherited.agents]) });
    policy.agent = createAgentSelection(this.config, agent, route, agents);
    policy.tenant = createTenantSelection(dto.tenant, source.tenant);
    const senderKey = rejectionNotice ? undefined : getSenderKey(message, source.tenant ?? policy.tenant.requested);
    const hasToken = senderKey !== undefined && (await this.consumeTokenUnlessDuplicate(senderKey, key, id));

    const commandName = rejectionNotice || kind || commands === false ? undefined : parseChatCommand(text)?.name;
    const keyTenant = getKeyTenant(source);
    const privateValues =
      dto.context === undefined ? undefined : new Map([[getContextField(message.id), JSON.stringify(dto.context)]]);
    try {
      // These are answered on a route that the session already has.
      if (commandName === 'steer') await this.routeAccess.assertCanUseRoutes(key, keyTenant, ({ run }) => [run]);
      if (commandName === 'approve') await this.routeAccess.assertCanUseRoutes(key, keyTenant, getApprovalAddresses);
      if (kind && !route) await this.routeAccess.assertCanUseRoutes(key, keyTenant, getEventAddresses);
      if (via && keyTenant !== undefined) await this.routeAccess.claimRoute(message, keyTenant);
      const storedMessage = await (commandName === 'retry'
        ? this.appendRetryCommand(key, message, policy, source, dto.context)
        : this.appendMessage(key, message, policy, { uniqueId: id, files: uploads?.files, privateValues }));
      if (via && caller === 'operator') await this.routeAccess.recordOperatorRoute(message, key);
      return storedMessage;
    } catch (error) {
      // The caller repeats a message after a storage error, which must not use up the sender's limit.
      if (hasToken && error instanceof StorageUnavailableError) void this.rateLimiter.returnToken(senderKey);
      if (!(error instanceof DuplicateMessageError)) throw error;
      if (hasToken) await this.rateLimiter.returnToken(senderKey);
      return this.resolveDuplicate(key, message);
    }
  }

  /** Resolves to false if the sender is past the limit, but the session already has `messageId`. */
  private async consumeTokenUnlessDuplicate(senderKey: string, key: string, messageId?: string): Promise<boolean> {
    try {
      await this.rateLimiter.consumeToken(senderKey);
      return true;
    } catch (error) {
      const mayBeDuplicate = error instanceof CommandRejectedError && messageId !== undefined;
      if (mayBeDuplicate && (await this.queries.getMessageVersions(key, messageId))) return false;
      throw error;
    }
  }

  private async appendRetryCommand(
    key: string,
    message: InboundMessage,
    policy: MessagePolicy,
    source: MessageSource,
    context?: unknown,
  ): Promise<Message> {
    const requester = { kind: source.caller, tenant: getKeyTenant(source), context };
    const { retries, privateValues } = await this.retries.findOwnRetries(key, message, requester);
    const uniqueId = [message.id, ...retries.map(({ failed }) => getRetryId(failed))];
    try {
      return await this.appendMessage(key, { ...message, retries }, policy, { uniqueId, privateValues });
    } catch (error) {
      // If the duplicate is not the command itself, a concurrent call retried one of the messages.
      if (!(error instanceof DuplicateMessageError) || (await this.queries.getMessageVersions(key, message.id)))
        throw error;
      return this.appendRetryCommand(key, message, policy, source, context);
    }
  }

  private async appendMessage(
    key: string,
    message: InboundMessage,
    policy: MessagePolicy,
    options: CommandOptions,
  ): Promise<Message> {
    const session = this.eventStore.getSession(key);
    const appended = session.executeWithTimeout({ type: 'receive', message, policy }, options);
    // In the same tick as the command above, so that the message and the start of its run share one commit.
    void this.localRunStarter?.tryClaimLocally(session);
    const events = await appended;
    const queued = createQueuedMessage(
      message.id,
      events.find((event) => event.type === 'message.received')!,
    );
    return applyMessageEvents({ ...queued, status: getOpenStatus(session.state, message.id) ?? 'queued' }, events);
  }

  private async changeMessage(key: string, command: Command & { messageId: string }): Promise<Message> {
    await this.getMessageVersions(key, command.messageId);
    await this.eventStore.getSession(key).executeWithTimeout(command);
    return (await this.getMessageVersions(key, command.messageId)).current;
  }

  private async resolveDuplicate(
    key: string,
    { id, text, sender, route, attachments, kind, rewind }: InboundMessage,
  ): Promise<Message> {
    const { original, current: message } = await this.getMessageVersions(key, id);
    // A chat command stores no attachments.
    const hasSameFiles =
      JSON.stringify(original.attachments) === JSON.stringify(attachments) || message.status === 'handled';
    if (
      original.text === text &&
      hasSameFiles &&
      isSameSender(original.sender, sender) &&
      original.kind === kind &&
      original.replaces === rewind?.messageId &&
      // An event without a route has been given the session's latest.
      (isSameRoute(original.route, route) || (kind && !route))
    ) {
      return { ...message, duplicate: true };
    }
    throw new CommandRejectedError(
      'conflict',
      'The session already has a message with this id and another text, attachment, sender or route.',
    );
  }

  private async getMessageVersions(key: string, id: string): Promise<MessageVersions> {
    const versions = await this.queries.getMessageVersions(key, id);
    if (!versions) throw new CommandRejectedError('not-found', 'The session has no message with this id.');
    return versions;
  }
}
