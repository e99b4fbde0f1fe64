import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { DeliveryError } from '../errors.js';
import { KeyedMutex } from '../keyed-mutex.js';
import type { RateLimits } from '../platforms/platform.js';
import { SlidingWindow } from './sliding-window.js';

/** A longer delay becomes a delayed job, which occupies no process. */
const MAX_IN_PROCESS_DELAY_MS = 5000;
/** Each queued write holds one of the outlet's slots, which one busy chat must not use up. */
const MAX_QUEUED_WRITES_PER_CHAT = 16;
const MIN_QUEUE_RETRY_DELAY_MS = 500;
const MAX_TRACKED_CHATS = 10_000;
/** The typing indicator counts against the account's rate limit, which the replies need. */
const TYPING_RENEWALS_PER_SECOND = 10;

/** Keeps one account's writes within its platform's limits, and within the `Retry-After` of a 429. */
export class OutboundRateLimiter {
  private readonly chatMutex = new KeyedMutex();
  private readonly writeCountsByChat = new Map<string, number>();
  private readonly nextWriteAtByChat = new LRUCache<string, number>({ max: MAX_TRACKED_CHATS });
  private readonly writeWindow: SlidingWindow;
  private readonly previewWindow: SlidingWindow;
  private readonly typingWindow = new SlidingWindow(1000, TYPING_RENEWALS_PER_SECOND);

  constructor(private readonly limits: RateLimits) {
    this.writeWindow = new SlidingWindow(1000, limits.writesPerSecond);
    this.previewWindow = new SlidingWindow(60_000, limits.previewsPerMinute);
  }

  /** Returns false if the preview would have to wait. */
  tryReservePreview(chat: string): boolean {
    const isBusy = this.chatMutex.isLocked(chat) || this.getChatDelayMs(chat) > 0 || this.writeWindow.delayMs > 0;
    return !isBusy && this.previewWindow.tryReserveSlot();
  }

  /** Returns false if the renewal would have to wait. */
  tryReserveTypingRenewal(): boolean {
    return this.typingWindow.tryReserveSlot();
  }

  async scheduleWrite<Result>(chat: string, request: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const { writeCountsByChat, limits } = this;
    const queuedCount = writeCountsByChat.get(chat) ?? 0;
    if (queuedCount >= MAX_QUEUED_WRITES_PER_CHAT) {
      const retryAfterMs = Math.max(MIN_QUEUE_RETRY_DELAY_MS, (limits.getWriteIntervalMs(chat) * queuedCount) / 2);
      throw new DeliveryError('The chat is rate limited.', { retryAfterMs });
    }
    writeCountsByChat.set(chat, queuedCount + 1);
    try {
      return await this.writeInTurn(chat, request, signal);
    } finally {
      const remainingCount = writeCountsByChat.get(chat)! - 1;
      if (remainingCount > 0) writeCountsByChat.set(chat, remainingCount);
      else writeCountsByChat.delete(chat);
    }
  }

  private writeInTurn<Result>(chat: string, request: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return this.chatMutex.runExclusive(chat, async () => {
      const retryAfterMs = this.getChatDelayMs(chat);
      if (retryAfterMs > MAX_IN_PROCESS_DELAY_MS)
        throw new DeliveryError('The chat is rate limited.', { retryAfterMs });
      await sleepAtLeast(retryAfterMs, signal);
      await sleepAtLeast(this.writeWindow.reserveSlot(), signal);

      let cooldownMs = this.limits.getWriteIntervalMs(chat);
      try {
        return await request();
      } catch (error) {
        if (error instanceof DeliveryError) cooldownMs = Math.max(cooldownMs, error.retryAfterMs ?? 0);
        throw error;
      } finally {
        // Measured from the response, which is the first time known to be after the platform's own timer has started.
        this.nextWriteAtByChat.set(chat, performance.now() + cooldownMs);
      }
    });
  }

  private getChatDelayMs(chat: string): number {
    return Math.max(0, Math.ceil((this.nextWriteAtByChat.get(chat) ?? 0) - performance.now()));
  }
}

/** A timer can fire up to a millisecond early. */
function sleepAtLeast(delayMs: number, signal?: AbortSignal): Promise<void> | undefined {
  return delayMs > 0 ? sleep(delayMs + 1, undefined, { signal }) : undefined;
}
