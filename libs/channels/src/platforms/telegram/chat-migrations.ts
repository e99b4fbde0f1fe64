import { setTimeout as sleep } from 'node:timers/promises';
import type { Transformer } from 'grammy';
import type { ApiResponse, Update as TelegramUpdate } from 'grammy/types';
import type { ChatMigrationRepository } from '#libs/ingestion';
import { REDIS_RETRY_DELAY_MS, StorageUnavailableError } from '#libs/redis';
import type { Update } from '../platform.js';
import { findChat } from './updates.js';

/** A supergroup numbers its messages from 1 again. Telegram's ids have 32 bits, so none reaches this offset. */
const MESSAGE_ID_OFFSET = 10_000_000_000;
const MESSAGE_NOT_FOUND = { ok: false, error_code: 400, description: 'The message is in the former group.' } as const;

interface ChatPayload {
  chat_id?: string | number;
  message_id?: number;
  reply_parameters?: { message_id?: number };
}
type CallApi = (payload: ChatPayload) => Promise<ApiResponse<unknown>>;

const addOffset = (id: string): string => (/^\d+$/.test(id) ? String(Number(id) + MESSAGE_ID_OFFSET) : id);

/** Returns undefined for a message of the former group, whose id would name another in the supergroup. */
const removeOffset = (id = 0): number | undefined => (id > MESSAGE_ID_OFFSET ? id - MESSAGE_ID_OFFSET : undefined);

/**
 * A group that becomes a supergroup gets a new id. steerq keeps the original one, and so its session, routes and
 * backlog. This class converts the ids in updates and in API calls.
 */
export class ChatMigrations {
  constructor(
    private readonly outlet: string,
    private readonly repository: ChatMigrationRepository,
  ) {}

  /**
   * Saves a migration that `update` announces, and resolves to the original id of its chat if that has migrated.
   * While Redis is unavailable it retries until `retrySignal` aborts, so that no later update passes this one.
   */
  async resolveOriginalChat(update: TelegramUpdate, retrySignal?: AbortSignal): Promise<string | undefined> {
    for (;;) {
      try {
        return await this.saveAndFindMigration(update);
      } catch (error) {
        if (!retrySignal || !(error instanceof StorageUnavailableError)) throw error;
        await sleep(REDIS_RETRY_DELAY_MS, undefined, { signal: retrySignal });
      }
    }
  }

  private async saveAndFindMigration(update: TelegramUpdate): Promise<string | undefined> {
    const chat = findChat(update);
    if (!chat) return undefined;
    const { migrate_from_chat_id: originalChat = chat.id, migrate_to_chat_id: currentChat = chat.id } =
      update.message ?? {};
    if (originalChat !== currentChat)
      await this.repository.saveMigration(this.outlet, String(originalChat), String(currentChat));
    return chat.type === 'supergroup' ? this.repository.findOriginalChat(this.outlet, String(chat.id)) : undefined;
  }

  /** A grammY transformer, so that it covers every method. */
  readonly redirectCall: Transformer = (callApi, method, payload, signal) =>
    this.callInCurrentChat(payload as ChatPayload, (newPayload) =>
      callApi(method, newPayload as typeof payload, signal),
    ) as ReturnType<typeof callApi<typeof method>>;

  private async callInCurrentChat(payload: ChatPayload, callApi: CallApi): Promise<ApiResponse<unknown>> {
    const chat = String(payload?.chat_id);
    if (!chat.startsWith('-')) return callApi(payload);
    const currentChat = await this.repository.findCurrentChat(this.outlet, chat);
    if (currentChat) return callInSupergroup(currentChat, payload, callApi);

    const response = await callApi(payload);
    const supergroup = !response.ok && response.parameters?.migrate_to_chat_id;
    if (!supergroup) return response;
    await this.repository.saveMigration(this.outlet, chat, String(supergroup));
    return callInSupergroup(String(supergroup), payload, callApi);
  }
}

export function moveToOriginalChat(update: Update, originalChat: string): Update {
  const address = { id: addOffset(update.id), chat: originalChat };
  if (update.type === 'delete') return { ...update, ...address };
  const { replyTo } = update;
  return {
    ...update,
    ...address,
    currentChat: update.chat,
    replyTo: replyTo?.id ? { ...replyTo, id: addOffset(replyTo.id) } : replyTo,
  };
}

async function callInSupergroup(chat: string, payload: ChatPayload, callApi: CallApi): Promise<ApiResponse<unknown>> {
  const messageId = removeOffset(payload.message_id);
  if (payload.message_id !== undefined && messageId === undefined) return MESSAGE_NOT_FOUND;
  const repliedId = removeOffset(payload.reply_parameters?.message_id);
  const response = await callApi({
    ...payload,
    chat_id: chat,
    message_id: messageId,
    reply_parameters: repliedId ? { ...payload.reply_parameters, message_id: repliedId } : undefined,
  });
  const sentMessage = response.ok ? (response.result as { message_id?: number }) : undefined;
  if (sentMessage?.message_id) sentMessage.message_id += MESSAGE_ID_OFFSET;
  return response;
}
