import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { waitAtMost } from '#libs/common';
import { logger } from '#libs/common/logger';
import { getChannelConfigKey } from '#libs/config';
import { REDIS_RETRY_DELAY_MS, StorageUnavailableError } from '#libs/redis';
import { CommandRejectedError } from '#libs/session';
import { authorizeSender } from '#libs/ingestion';
import type { Account } from '../account.js';
import { KeyedMutex } from '../keyed-mutex.js';
import type { ChatAddress, ChatMessage, TranslateUpdate, Update } from '../platforms/platform.js';
import { BacklogProcessor } from './backlog-processor.js';
import { MAX_BACKLOG_LENGTH, type BacklogRepository } from './backlog.repository.js';
import { getChatKey } from './chat-key.js';
import { mayHaveMoreParts } from './merge-parts.js';
import { getMessageFiles } from './message-content.js';
import { isAddressedToBot, isUrgentCommand } from './message-filter.js';
import type { UpdateIngestionService } from './update-ingestion.service.js';

/** How long one update may delay its acknowledgement, on which a platform's later updates may wait. */
const DIRECT_INGESTION_TIMEOUT_MS = 1000;

const DELAY_NOTICE = 'This conversation cannot be loaded now. Your messages are kept, and are answered once it can.';

const isFulfilledInTime = (promise: Promise<void>): Promise<unknown> =>
  waitAtMost(
    DIRECT_INGESTION_TIMEOUT_MS,
    promise.then(
      () => true,
      () => false,
    ),
  );

/**
 * Filters one bot's updates, and ingests those of each chat in order. An update that is slow, incomplete or fails
 * goes to its chat's backlog, and so do the chat's later ones until that is empty.
 */
export class Inbox {
  readonly backlogProcessor: BacklogProcessor;
  private readonly storeMutex = new KeyedMutex();
  /** An attempt that timed out continues, and the backlog's attempts must follow it. */
  private readonly ingestionMutex = new KeyedMutex();
  private readonly notifiedChats = new LRUCache<string, true>({ max: 10_000, ttl: 86_400_000 });
  private readonly loggedUnauthorizedSenders = new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });

  constructor(
    private readonly account: Account,
    private readonly updateIngestion: UpdateIngestionService,
    private readonly backlogs: BacklogRepository,
    /** Writes to a chat without its session. It never rejects. */
    private readonly sendDirectNotice: (address: ChatAddress, text: string) => Promise<void>,
  ) {
    this.backlogProcessor = new BacklogProcessor(account.name, backlogs, (update) => this.ingestFromBacklog(update));
  }

  /**
   * If Redis cannot even store a backlog, retries every `REDIS_RETRY_DELAY_MS` until `retrySignal` aborts.
   * Without `retrySignal`, it throws the `StorageUnavailableError`.
   */
  async storeUpdate(translateUpdate: TranslateUpdate, retrySignal?: AbortSignal): Promise<void> {
    const botUser = await this.account.callPlatform((platform) => platform.getBotUser());
    let update: Update | undefined;
    try {
      update = translateUpdate(botUser);
      if (!update || !this.acceptsUpdate(update, botUser.name)) return;
    } catch (error) {
      return this.discardUpdate(error);
    }
    const stored = this.storeInOrder(update, botUser.name, retrySignal);
    if (update.type === 'message' && isUrgentCommand(update, botUser.name))
      await this.expediteIfBlocked(update, stored);
    await stored;
  }

  /** At `maxmemory` neither an earlier update nor a backlog can be stored, but these commands can take effect. */
  private async expediteIfBlocked(message: ChatMessage & Update, stored: Promise<void>): Promise<void> {
    if (await isFulfilledInTime(stored)) return;
    await this.updateIngestion.expediteCommand(this.account, message).catch((error: unknown) => {
      logger.debug({ outlet: this.account.name, chat: message.chat, err: error }, 'Could not expedite a command');
    });
  }

  private storeInOrder(update: Update, botName: string, retrySignal?: AbortSignal): Promise<void> {
    return this.storeMutex.runExclusive(getChatKey(update), async () => {
      for (;;) {
        try {
          return await this.ingestOrAppend(update, botName);
        } catch (error) {
          if (!retrySignal) throw error;
          await sleep(REDIS_RETRY_DELAY_MS, undefined, { signal: retrySignal });
        }
      }
    });
  }

  private async ingestOrAppend(update: Update, botName: string): Promise<void> {
    const address = { outlet: this.account.name, chatKey: getChatKey(update) };
    const isSlow = mayHaveMoreParts(update) || getMessageFiles(update).length > 0;
    if (!isSlow && !(await this.backlogs.requiresBacklog(address, update))) {
      if (await isFulfilledInTime(this.ingestUpdate(update, botName))) return;
    }
    if (await this.backlogs.appendUpdate(address, update)) this.backlogProcessor.requestPoll();
    else this.discardUpdate(new Error(`The chat's backlog has ${MAX_BACKLOG_LENGTH} updates.`), update);
  }

  private async ingestFromBacklog(update: Update): Promise<void> {
    const { name: botName } = await this.account.callPlatform((platform) => platform.getBotUser());
    // `allowFrom` may have changed since the update was appended.
    if (!this.acceptsUpdate(update, botName)) return;
    await this.ingestUpdate(update, botName).catch((error: unknown) => {
      if (update.type === 'message' && isAddressedToBot(update, botName)) this.reportDelay(update);
      throw error;
    });
  }

  private reportDelay(update: Update): void {
    if (this.notifiedChats.has(getChatKey(update))) return;
    this.notifiedChats.set(getChatKey(update), true);
    void this.sendDirectNotice(update, DELAY_NOTICE);
  }

  /** Rejects only with a `StorageUnavailableError`. */
  private ingestUpdate(update: Update, botName: string): Promise<void> {
    return this.ingestionMutex.runExclusive(getChatKey(update), () =>
      this.updateIngestion.ingestUpdate(this.account, update, botName).catch((error: unknown) => {
        if (error instanceof StorageUnavailableError) throw error;
        this.discardUpdate(error, update);
      }),
    );
  }

  private acceptsUpdate(update: Update, botName: string): boolean {
    if (update.type === 'delete' || authorizeSender(this.account.config, update)) return true;
    if (isAddressedToBot(update, botName)) this.logUnauthorizedSender(update);
    return false;
  }

  private logUnauthorizedSender({ sender, chat }: ChatMessage): void {
    if (this.loggedUnauthorizedSenders.has(sender.id)) return;
    this.loggedUnauthorizedSenders.set(sender.id, true);
    const { name, channel } = this.account;
    const hint = `add "${sender.id}" to ${getChannelConfigKey(channel)}.allowFrom`;
    logger.warn({ outlet: name, sender: sender.id, chat }, `Ignored a message. To authorize its sender, ${hint}`);
  }

  /** The update is still acknowledged: the platform would otherwise resend it, and block the later ones. */
  private discardUpdate(error: unknown, { type, chat }: Partial<Update> = {}): void {
    // Expected rejections: a duplicate, or a change to a message that is no longer waiting.
    if (error instanceof CommandRejectedError && (type !== 'message' || error.code === 'conflict')) return;
    logger.error({ outlet: this.account.name, chat, err: error }, 'Discarded an update that could not be processed');
  }
}
