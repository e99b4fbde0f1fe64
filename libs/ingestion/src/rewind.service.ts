import { Injectable } from '@nestjs/common';
import { Config } from '#libs/config';
import { ConversationQueryService, SessionQueryService } from '#libs/event-store';
import {
  CommandRejectedError,
  parseChatCommand,
  pickChatContext,
  StaleRewindPlanError,
  type EventOf,
  type Message,
  type Route,
} from '#libs/session';
import type { RewindDto } from './dto/rewind.dto.js';
import { IngestionService } from './ingestion.service.js';
import type { MessageSource } from './message-source.js';
import { reauthorizeMessage } from './retry-policy.js';

const MAX_ATTEMPTS = 3;

/** `route` is that of a browser's token. */
type RewindRequest = RewindDto & { route?: Route };

/** Replaces a session's history from one message on with a new message. */
@Injectable()
export class RewindService {
  constructor(
    private readonly ingestion: IngestionService,
    private readonly conversation: ConversationQueryService,
    private readonly queries: SessionQueryService,
    private readonly config: Config,
  ) {}

  /** Resolves to the new message. */
  async rewindSession(key: string, request: RewindRequest, source: MessageSource): Promise<Message> {
    const target = await this.queries.findReceivedEvent(key, request.messageId);
    if (!target)
      throw new CommandRejectedError('not-found', `This session has no message ${JSON.stringify(request.messageId)}.`);
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.postReplacement(key, target, request, source);
      } catch (error) {
        if (error instanceof StaleRewindPlanError && attempt < MAX_ATTEMPTS) continue;
        // A repeated request finds that its message has been replaced.
        const existing =
          request.id && error instanceof CommandRejectedError && (await this.queries.getMessage(key, request.id));
        const isRepeat =
          existing && existing.replaces === target.messageId && (request.text ?? existing.text) === existing.text;
        if (isRepeat) return { ...existing, duplicate: true };
        throw error;
      }
    }
  }

  private async postReplacement(
    key: string,
    target: EventOf<'message.received'>,
    { id, attachments, context, ...request }: RewindRequest,
    source: MessageSource,
  ): Promise<Message> {
    // The caller's credentials grant nothing to a sender whom it did not name.
    const stored = request.sender ? undefined : reauthorizeMessage(this.config, target);
    const sender = request.sender ?? stored!.sender;
    const route = source.caller === 'browser' ? request.route : target.route;
    const text = request.text ?? target.body ?? target.text;
    const plan = await this.conversation.planRewind(key, target, { sender, route });
    const commands = parseChatCommand(text) ? false : undefined;
    return this.ingestion.postMessage(
      key,
      { id, text, sender, route, attachments, commands, context },
      {
        ...source,
        inherited: stored && { role: stored.policy.role, caller: target.caller, agents: target.agents },
        chatContext: pickChatContext(target),
        rewind: { ...plan, isUnrestricted: !request.sender },
        reusedAttachments: attachments ? undefined : target.attachments,
      },
    );
  }
}
