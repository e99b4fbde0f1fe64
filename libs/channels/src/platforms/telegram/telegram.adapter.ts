import { Api, GrammyError } from 'grammy';
import type { Update as TelegramUpdate } from 'grammy/types';
import { fetchWithProxy, selectProxyServer } from '#libs/common';
import { formatOutletName, type TelegramConfig } from '#libs/config';
import type { ChatMigrationRepository } from '#libs/ingestion';
import { UpdateAuthenticationError, type DeliveryError } from '../../errors.js';
import {
  REQUEST_TIMEOUT_MS,
  UPLOAD_TIMEOUT_MS,
  type ChatAddress,
  type ConnectionContext,
  type FileLocation,
  type OutboundFile,
  type OutboundMessage,
  type Platform,
  type RateLimits,
  type Receipt,
  type StoreUpdate,
} from '../platform.js';
import { isSameSecret, memoizeAsync, parseUpdate, waitUntilClosed } from '../platform.utils.js';
import { createStatusError } from '../request-errors.js';
import { UpdateSequencer } from '../update-sequencer.js';
import { ChatMigrations, moveToOriginalChat } from './chat-migrations.js';
import { escapeMentions, formatter, type TelegramText } from './formatter.js';
import { pollUpdates } from './poll-updates.js';
import { MAX_FILE_BYTES, sendFile } from './send-file.js';
import { UPDATE_TYPES } from './update-types.js';
import { findChat, translateUpdate } from './updates.js';

const POLL_TIMEOUT_SECONDS = 25;
/** Bots may use only a fixed set. */
const REACTIONS = { steered: '👀', queued: '🫡' } as const;
/** A link preview would make Telegram fetch any URL that the model writes. */
const NO_LINK_PREVIEW = { link_preview_options: { is_disabled: true } };

/** grammY declares its signals with a polyfill's type. */
type GrammySignal = Parameters<Api['getMe']>[0];

export class TelegramAdapter implements Platform<TelegramText> {
  readonly formatter = formatter;
  readonly maxFileBytes = MAX_FILE_BYTES;
  /** A group's id is negative, and a group allows 20 messages a minute. */
  readonly rateLimits: RateLimits = {
    getWriteIntervalMs: (chat) => (chat.startsWith('-') ? 3000 : 1000),
    writesPerSecond: 30,
    typingIntervalMs: 4000,
  };
  readonly handlePostedUpdate: Platform['handlePostedUpdate'];
  private readonly api: Api;
  private readonly migrations?: ChatMigrations;
  private readonly sequencer = new UpdateSequencer();

  readonly getBotUser = memoizeAsync(async () => {
    const { id, username } = await this.api.getMe();
    // `username` is optional in the API. No username starts with a digit, so the id matches no other user's mention.
    return { id: String(id), name: username ?? String(id) };
  });

  /** `migrationRepository` is absent where there is no Redis, as in `steerq doctor`. */
  constructor(
    private readonly config: TelegramConfig,
    migrationRepository?: ChatMigrationRepository,
  ) {
    const { webhook } = config;
    this.api = createApi(config, REQUEST_TIMEOUT_MS / 1000);
    this.migrations =
      migrationRepository && new ChatMigrations(formatOutletName('telegram', config), migrationRepository);
    if (this.migrations) this.api.config.use(this.migrations.redirectCall);
    this.handlePostedUpdate =
      webhook &&
      (async ({ headers, body }, storeUpdate) => {
        if (!isSameSecret(headers['x-telegram-bot-api-secret-token'], webhook.secret)) {
          throw new UpdateAuthenticationError("The secret token is not this bot's.");
        }
        await this.handleUpdate(parseUpdate(body.toString()) as TelegramUpdate, storeUpdate);
      });
  }

  async receiveUpdates({ storeUpdate, signal }: ConnectionContext): Promise<void> {
    const { webhook } = this.config;
    await this.getBotUser();
    if (webhook) {
      await this.api.setWebhook(webhook.url, { secret_token: webhook.secret, allowed_updates: UPDATE_TYPES });
      return waitUntilClosed(signal);
    }
    // A webhook may be another deployment's, so it is not deleted. While one is set, Telegram refuses to poll.
    const poller = createApi(this.config, POLL_TIMEOUT_SECONDS + REQUEST_TIMEOUT_MS / 1000);
    const options = { timeout: POLL_TIMEOUT_SECONDS, allowed_updates: UPDATE_TYPES };
    await pollUpdates(
      (offset) => poller.getUpdates({ ...options, offset }, signal as GrammySignal),
      (update) => this.handleUpdate(update, storeUpdate, signal),
      signal,
    );
  }

  async resolveFileLocation(fileId: string): Promise<FileLocation> {
    const { apiRoot, token } = this.config;
    return { url: `${apiRoot}/file/bot${token}/${(await this.api.getFile(fileId)).file_path}` };
  }

  async sendMessage(
    { chat, thread }: ChatAddress,
    { content, buttons, replyTo }: OutboundMessage<TelegramText>,
  ): Promise<string> {
    const keyboardRow = buttons?.map(({ label, command }) => ({ text: label, callback_data: command }));
    const sentMessage = await writeWithPlainFallback(content, ({ text, entities }) =>
      this.api.sendMessage(chat, text, {
        entities,
        message_thread_id: thread ? Number(thread) : undefined,
        reply_parameters: replyTo ? { message_id: Number(replyTo), allow_sending_without_reply: true } : undefined,
        reply_markup: keyboardRow && { inline_keyboard: [keyboardRow] },
        ...NO_LINK_PREVIEW,
      }),
    );
    return String(sentMessage.message_id);
  }

  sendFile(address: ChatAddress, file: OutboundFile): Promise<unknown> {
    const api = createApi(this.config, UPLOAD_TIMEOUT_MS / 1000);
    if (this.migrations) api.config.use(this.migrations.redirectCall);
    return sendFile(api, address, file);
  }

  async editMessage({ chat }: ChatAddress, id: string, content: TelegramText): Promise<void> {
    try {
      await writeWithPlainFallback(content, ({ text, entities }) =>
        this.api.editMessageText(chat, Number(id), text, { entities, ...NO_LINK_PREVIEW }),
      );
    } catch (error) {
      if (!matchesDescription(error, /not modified/)) throw error;
    }
  }

  showTyping({ chat, thread }: ChatAddress): Promise<unknown> {
    return this.api.sendChatAction(chat, 'typing', { message_thread_id: thread ? Number(thread) : undefined });
  }

  async addReaction({ chat }: ChatAddress, id: string, receipt: Receipt): Promise<void> {
    if (receipt === 'started') return;
    await this.api.setMessageReaction(chat, Number(id), [{ type: 'emoji', emoji: REACTIONS[receipt] }]);
  }

  translateError(error: unknown): DeliveryError | undefined {
    if (!(error instanceof GrammyError)) return undefined;
    const { error_code: status, description, parameters } = error;
    const retryAfterMs = parameters.retry_after && parameters.retry_after * 1000;
    return createStatusError(status, `Telegram returned HTTP ${status}: ${description}`, retryAfterMs);
  }

  private async handleUpdate(
    update: TelegramUpdate,
    storeUpdate: StoreUpdate,
    retrySignal?: AbortSignal,
  ): Promise<void> {
    await this.sequencer.storeInOrder(String(findChat(update)?.id), storeUpdate, async () => {
      const originalChat = await this.migrations?.resolveOriginalChat(update, retrySignal);
      return (botUser) => {
        const translated = translateUpdate(update, botUser);
        return translated && originalChat ? moveToOriginalChat(translated, originalChat) : translated;
      };
    });
    // This only stops the button's spinner, so a failure is ignored.
    if (update.callback_query) this.api.answerCallbackQuery(update.callback_query.id).catch(() => {});
  }
}

function createApi({ token, apiRoot }: TelegramConfig, timeoutSeconds: number): Api {
  return new Api(token, { apiRoot, timeoutSeconds, fetch: selectProxyServer(apiRoot) && fetchWithPolyfillSignal });
}

/** grammY passes a polyfill's signal, which the global `fetch` does not accept. */
function fetchWithPolyfillSignal(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  const controller = new AbortController();
  if (init?.signal?.aborted) controller.abort();
  init?.signal?.addEventListener('abort', () => controller.abort());
  return fetchWithProxy(url, { ...init, duplex: 'half', signal: controller.signal });
}

const matchesDescription = (error: unknown, pattern: RegExp): boolean =>
  error instanceof GrammyError && pattern.test(error.description);

/** Telegram rejects a whole message for one invalid link, so such a message is resent without formatting. */
async function writeWithPlainFallback<Result>(
  content: TelegramText,
  writeMessage: (content: TelegramText) => Promise<Result>,
): Promise<Result> {
  try {
    return await writeMessage(content);
  } catch (error) {
    if (content.entities.length === 0 || !matchesDescription(error, /entit|url/i)) throw error;
    return writeMessage({ text: escapeMentions(content.text), entities: [] });
  }
}
