import { hash } from 'node:crypto';
import type { Adapter } from 'chat';
import { DeliveryError } from '../../errors.js';
import type { ChatAddress } from '../platform.js';
import type { BridgeRepository } from './bridge.repository.js';

// With the channel's name, a chat and a message id must fit in steerq's 256 characters.
const MAX_CHAT_ID_CHARS = 64;
const MAX_MESSAGE_ID_CHARS = 128;
const DIGEST_PATTERN = /^~[\da-f]{32}$/;

/** Lower case, because `allowFrom` ignores case. */
export const createDigest = (text: string): string => `~${hash('sha256', text).slice(0, 32)}`;

const shortenId = (id: string, maxChars: number): string => (id.length > maxChars ? createDigest(id) : id);

export const shortenMessageId = (id: string): string => shortenId(id, MAX_MESSAGE_ID_CHARS);

/** Maps an adapter's ids to steerq's. A long id becomes a digest, which any replica can look up in Redis. */
export class IdMap {
  private readonly prefix: string;

  constructor(
    private readonly outlet: string,
    private readonly adapter: Adapter,
    private readonly repository: BridgeRepository,
  ) {
    this.prefix = `${adapter.name}:`;
  }

  getAddress(threadId: string): ChatAddress {
    const channelId = this.adapter.channelIdFromThreadId(threadId);
    const chat = this.shortenThreadId(channelId);
    return channelId === threadId ? { chat } : { chat, thread: this.shortenThreadId(threadId) };
  }

  /** Must resolve before the update is stored, or its answer could have no address. */
  async saveIds(threadId: string, messageId: string): Promise<void> {
    const threadIds = new Set([threadId, this.adapter.channelIdFromThreadId(threadId)]);
    await Promise.all([
      ...threadIds.values().map((id) => this.saveId(this.shortenThreadId(id), id)),
      this.saveId(shortenMessageId(messageId), messageId),
    ]);
  }

  async resolveThreadId({ chat, thread }: ChatAddress): Promise<string> {
    const id = thread ?? chat;
    return DIGEST_PATTERN.test(id) ? this.loadId(id) : this.prefix + id;
  }

  async resolveMessageId(id: string): Promise<string> {
    return DIGEST_PATTERN.test(id) ? this.loadId(id) : id;
  }

  private shortenThreadId(id: string): string {
    const localId = id.slice(this.prefix.length);
    return id.startsWith(this.prefix) && localId.length <= MAX_CHAT_ID_CHARS ? localId : createDigest(id);
  }

  /** Reads first, so that a known chat's `/stop` is accepted at `maxmemory`. */
  private async saveId(shortId: string, id: string): Promise<void> {
    if (DIGEST_PATTERN.test(shortId) && (await this.findId(shortId)) === null)
      await this.repository.saveValue(this.outlet, `id:${shortId}`, id);
  }

  private findId(digest: string): Promise<string | null> {
    return this.repository.loadValue<string>(this.outlet, `id:${digest}`, { renewsTtl: true });
  }

  private async loadId(digest: string): Promise<string> {
    const id = await this.findId(digest);
    if (id === null) throw new DeliveryError(`The id ${digest} is unknown or has expired.`, { isPermanent: true });
    return id;
  }
}
