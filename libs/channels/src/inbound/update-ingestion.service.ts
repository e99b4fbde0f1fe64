import { Injectable } from '@nestjs/common';
import { Config, findChannelAgent } from '#libs/config';
import { EventStore, SessionQueryService } from '#libs/event-store';
import {
  assertCommandAllowed,
  authorizeSender,
  IngestionService,
  parseDto,
  PostMessageDto,
  type MessageSource,
} from '#libs/ingestion';
import {
  CommandRejectedError,
  getWaitReason,
  hasOpenWork,
  hasPriority,
  parseChatCommand,
  PLACEHOLDER_TEXT,
  type Message,
  type SessionState,
} from '#libs/session';
import type { Account } from '../account.js';
import type { ChatMessage, Receipt, Update } from '../platforms/platform.js';
import { addAuthorNames, findName } from './author-names.js';
import { downloadMedia } from './download-media.js';
import { GroupHistoryService } from './group-history.service.js';
import { createChatContext, getMessageFiles, getMessageText } from './message-content.js';
import { isAddressedToBot, isFollowUp } from './message-filter.js';

/** Turns an authorized update into a session's message, edit or withdrawal. */
@Injectable()
export class UpdateIngestionService {
  constructor(
    private readonly ingestion: IngestionService,
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly groupHistory: GroupHistoryService,
    private readonly config: Config,
  ) {}

  async ingestUpdate(account: Account, update: Update, botName: string): Promise<void> {
    const key = account.getSessionKey(update, findChannelAgent(this.config, account.channel));
    const id = account.formatMessageId(update, update.id);
    if (update.type !== 'message') {
      await this.groupHistory.recordLine(account, update);
      await this.applyChange(key, id, update);
    } else if (
      isAddressedToBot(update, botName) ??
      isFollowUp(update, account.getRoute(update), await this.eventStore.getCurrentState(key))
    ) {
      await this.ingestMessage(account, key, id, update);
    } else {
      await this.groupHistory.recordLine(account, update);
    }
  }

  /** Applies an urgent command ahead of its chat's earlier updates. It must still be ingested in order. */
  async expediteCommand(account: Account, message: ChatMessage & Update): Promise<void> {
    const key = account.getSessionKey(message, findChannelAgent(this.config, account.channel));
    const id = account.formatMessageId(message, message.id);
    const { name } = parseChatCommand(message.text)!;
    if (name !== 'stop' && name !== 'new') return this.ingestMessage(account, key, id, message);

    const sender = { id: message.sender.id, role: authorizeSender(account.config, message)!.role };
    assertCommandAllowed(this.config, name, sender);
    assertCommandAllowed(this.config, 'stop', sender);
    // The message is not stored yet, so that it later cancels the earlier updates too. `uniqueId` only checks for it.
    if (hasOpenWork(await this.eventStore.getCurrentState(key)))
      await this.eventStore.getSession(key).executeWithTimeout({ type: 'stop' }, { uniqueId: id });
  }

  private async applyChange(key: string, id: string, update: Update): Promise<void> {
    if (update.type === 'delete') await this.ingestion.withdrawMessage(key, id, { suppressNotice: true });
    else if (
      (await this.eventStore.getCurrentState(key)).waiting.some((message) => message.id === id && !message.isJoined)
    )
      await this.ingestion.editMessage(key, id, getTextOrPlaceholder(update));
  }

  private async ingestMessage(account: Account, key: string, id: string, message: ChatMessage & Update): Promise<void> {
    const files = getMessageFiles(message);
    // A repeated update must not download its files again.
    if (files.length > 0 && (await this.queries.getMessage(key, id))) return;

    const { role, hasExplicitGrant } = authorizeSender(account.config, message)!;
    const sender = { id: message.sender.id, name: await findName(account, message.sender), role };
    const defaults = { id, text: getTextOrPlaceholder(message), sender, route: account.getRoute(message) };
    const postMessage = async (overrides: Partial<PostMessageDto>, source: MessageSource): Promise<Message> =>
      this.ingestion.postMessage(key, parseDto(PostMessageDto, { ...defaults, ...overrides }), {
        canUseBots: true,
        tenant: account.name,
        hasExplicitGrant,
        ...source,
      });

    const { uploads, notices } = await downloadMedia(account, { ...message, files }, this.config);
    if (notices.length > 0)
      await postMessage({ id: `${id}:media`, text: PLACEHOLDER_TEXT }, { rejectionNotice: notices.join('\n') });

    const chatContext = await addAuthorNames(account, {
      ...createChatContext(message),
      ...(await this.groupHistory.findEarlierLines(account, message, () => this.eventStore.getCurrentState(key))),
      missingContent: notices.length > 0 ? notices : undefined,
    });
    // The notice has answered such a message, so the model reads of it with the next one.
    const isEmpty =
      getMessageText(message).trim() === '' &&
      uploads.length === 0 &&
      !chatContext.forwards &&
      !chatContext.descriptions;
    const overrides = { attachments: uploads, wake: isEmpty ? false : undefined };
    const storedMessage = await postMessage(overrides, { chatContext }).catch((error: unknown) => {
      if (!(error instanceof CommandRejectedError) || error.code === 'conflict') throw error;
      return postMessage({}, { rejectionNotice: `This message was not taken. ${error.message}` });
    });
    const receipt = getReceipt(storedMessage, this.eventStore.getSession(key).state);
    if (!receipt) return;
    void account.tryCallPlatform('react to a message', (platform) =>
      platform.addReaction(message, message.id, receipt),
    );
  }
}

function getTextOrPlaceholder(message: ChatMessage): string {
  const text = getMessageText(message);
  return text.trim() === '' ? PLACEHOLDER_TEXT : text;
}

/** A command or a rejected message has no `mode`, and gets a notice instead. */
function getReceipt({ id, mode, duplicate, wake }: Message, state: SessionState): Receipt | undefined {
  if (!mode || duplicate || wake === false) return undefined;
  const waitingMessage = state.waiting.findLast((message) => message.id === id);
  if (!waitingMessage || hasPriority(waitingMessage)) return 'started';
  return getWaitReason(state, waitingMessage) === 'steering' ? 'steered' : 'queued';
}
