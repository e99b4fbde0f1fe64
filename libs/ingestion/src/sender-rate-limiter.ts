import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Config } from '#libs/config';
import { RedisConnections, type Script } from '#libs/redis';
import { CommandRejectedError, DEFAULT_TENANT, type Route, type Sender } from '#libs/session';

const WINDOW_MS = 60_000;
const MAX_TRACKED_SENDERS = 100_000;
/** A lower limit is exact, at the cost of a Redis call for each message. */
const MIN_BLOCK_LIMIT = 1000;
const BLOCKS_PER_WINDOW = 100;

/** The tokens that this process holds of one sender's window. */
interface LocalWindow {
  endsAt: number;
  tokenCount: number;
  /** The first block is taken without asking, so most senders cost no Redis call. The first reservation reports it. */
  unreportedCount: number;
  isExhausted?: boolean;
  pendingReservation?: Promise<void>;
}

/** Identifies a sender's limit. A message without `sender.id` has none. IP addresses are ignored: a bot has many senders. */
export function getSenderKey(
  { sender, route }: { sender?: Sender; route?: Route },
  tenant = DEFAULT_TENANT,
): string | undefined {
  return sender?.id === undefined ? undefined : JSON.stringify([tenant, route?.channel, route?.account, sender.id]);
}

/** A fixed-window limit for each sender, over all processes. */
@Injectable()
export class SenderRateLimiter {
  private readonly windows = new LRUCache<string, LocalWindow>({
    maxSize: MAX_TRACKED_SENDERS,
    sizeCalculation: () => 1,
  });
  private readonly reserveScript: Script<[reservedCount: number, remainingMs: number]>;
  private readonly limit: number;
  /** Absent if the limit is exact. */
  private readonly blockSize?: number;

  constructor(
    config: Config,
    private readonly redis: RedisConnections,
  ) {
    this.limit = config.limits.senderPerMinute;
    if (this.limit >= MIN_BLOCK_LIMIT) this.blockSize = Math.floor(this.limit / BLOCKS_PER_WINDOW);
    this.reserveScript = redis.defineScript(new URL('scripts/reserveSenderTokens.lua', import.meta.url));
  }

  /** Rejects once the sender exceeds `limits.senderPerMinute`. */
  async consumeToken(senderKey: string): Promise<void> {
    const { blockSize } = this;
    if (!blockSize) {
      const [reservedCount, remainingMs] = await this.reserveTokens(senderKey, 0, 1);
      if (reservedCount === 0) throw this.createLimitError(remainingMs);
      return;
    }
    const window = this.getWindow(senderKey, blockSize);
    while (window.tokenCount === 0) {
      if (window.isExhausted) throw this.createLimitError(window.endsAt - performance.now());
      await (window.pendingReservation ??= this.reserveBlock(senderKey, window, blockSize));
    }
    window.tokenCount--;
  }

  /** For a message that was not stored. Never rejects. */
  async returnToken(senderKey: string): Promise<void> {
    const window = this.windows.get(senderKey);
    if (window) window.tokenCount++;
    else if (!this.blockSize) await this.reserveTokens(senderKey, -1, 0).catch(() => {});
  }

  private getWindow(senderKey: string, blockSize: number): LocalWindow {
    const now = performance.now();
    const currentWindow = this.windows.get(senderKey);
    if (currentWindow && currentWindow.endsAt > now) return currentWindow;
    const window = { endsAt: now + WINDOW_MS, tokenCount: blockSize, unreportedCount: blockSize };
    this.windows.set(senderKey, window);
    return window;
  }

  private async reserveBlock(senderKey: string, window: LocalWindow, blockSize: number): Promise<void> {
    try {
      const [reservedCount, remainingMs] = await this.reserveTokens(senderKey, window.unreportedCount, blockSize);
      window.endsAt = performance.now() + remainingMs;
      window.tokenCount += reservedCount;
      window.unreportedCount = 0;
      window.isExhausted = reservedCount < blockSize;
    } finally {
      window.pendingReservation = undefined;
    }
  }

  private reserveTokens(senderKey: string, usedCount: number, requestedCount: number): Promise<[number, number]> {
    const windowKey = `steerq:sender-rate:${hash('sha256', senderKey, 'base64url')}`;
    return this.redis.runWithTimeout(() =>
      this.reserveScript([windowKey], [this.limit, WINDOW_MS, usedCount, requestedCount]),
    );
  }

  private createLimitError(remainingMs: number): CommandRejectedError {
    const message = `This sender is past the rate limit of ${this.limit} messages a minute (limits.senderPerMinute).`;
    return new CommandRejectedError('rate-limited', message, Math.max(1, remainingMs));
  }
}
