import type { Socket } from 'node:net';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { CommandRejectedError } from '#libs/session';
import type { Caller } from './caller.js';
import { getAddressGroup } from './network.js';
import type { Verification } from './signed-token.js';

export const MAX_GUESSES_PER_WINDOW = 30;
export const CHECK_DELAY_MS = 250;
export const MAX_TRACKED_ADDRESSES = 10_000;
/** Node does not limit pipelining, and each request that waits for its check holds memory. */
export const MAX_PENDING_CHECKS = 64;
const WINDOW_MS = 60_000;

type Verifier<Result> = () => Verification<Result> | Promise<Verification<Result>>;

interface ConnectionState {
  /** Its last credential was valid. A wrong one resets this, or any browser token would allow guessing at full speed. */
  isAuthenticated: boolean;
  pendingCheckCount: number;
  lastCheck?: Promise<unknown>;
}

/**
 * Slows the guessing of secrets per source address, in this process. It never rejects a valid credential, because all
 * callers may share a proxy's address. A 429 would thus still tell a guesser "wrong", so the limit is enforced by a
 * delay, which precedes the check so that it is the same for a right and a wrong secret.
 */
@Injectable()
export class GuessLimiter {
  private readonly connections = new WeakMap<Socket, ConnectionState>();
  /** Unlike `max`, `maxSize` allocates nothing in advance. */
  private readonly windows = new LRUCache<string, { endsAt: number; guessCount: number }>({
    maxSize: MAX_TRACKED_ADDRESSES,
    sizeCalculation: () => 1,
  });
  /** After this time, no address is over its limit. */
  private limitedUntil = 0;

  /**
   * Runs `verify` after the connection's earlier checks, so that pipelined guesses cannot overtake their count.
   * Resolves to `undefined` for an expired or wrong credential, and rejects for a wrong one past the limit.
   */
  async checkCredential<Result extends Caller>(socket: Socket, verify: Verifier<Result>): Promise<Result | undefined> {
    let connection = this.connections.get(socket);
    if (!connection) this.connections.set(socket, (connection = { isAuthenticated: false, pendingCheckCount: 0 }));

    const runCheck = (): Promise<Result | undefined> => this.runCheck(socket, connection, verify);
    connection.pendingCheckCount++;
    const check = connection.lastCheck?.then(runCheck, runCheck) ?? runCheck();
    connection.lastCheck = check;
    try {
      return await check;
    } finally {
      if (--connection.pendingCheckCount === 0) connection.lastCheck = undefined;
      if (connection.pendingCheckCount > MAX_PENDING_CHECKS && this.requiresDelay(socket, connection)) socket.destroy();
    }
  }

  private async runCheck<Result extends Caller>(
    socket: Socket,
    connection: ConnectionState,
    verify: Verifier<Result>,
  ): Promise<Result | undefined> {
    if (this.requiresDelay(socket, connection)) {
      if (socket.destroyed) return undefined;
      await new Promise((resolve) => setTimeout(resolve, CHECK_DELAY_MS));
    }
    const result = await verify();
    if (result === 'expired') return undefined;
    connection.isAuthenticated = result !== 'wrong';
    if (result !== 'wrong') return result;

    const retryAfterMs = this.recordGuess(socket);
    if (retryAfterMs === undefined) return undefined;
    const message = `The credential is wrong, and this address is past the limit of ${MAX_GUESSES_PER_WINDOW} wrong ones a minute.`;
    throw new CommandRejectedError('rate-limited', message, retryAfterMs);
  }

  private requiresDelay(socket: Socket, { isAuthenticated }: ConnectionState): boolean {
    if (isAuthenticated) return false;
    const now = performance.now();
    if (now >= this.limitedUntil) return false;
    const window = this.windows.get(getAddressGroup(socket.remoteAddress));
    return window !== undefined && now < window.endsAt && window.guessCount >= MAX_GUESSES_PER_WINDOW;
  }

  /** If the guess is past the limit, returns the milliseconds until its window ends. */
  private recordGuess({ remoteAddress }: Socket): number | undefined {
    const key = getAddressGroup(remoteAddress);
    const now = performance.now();
    let window = this.windows.get(key);
    if (!window || window.endsAt <= now) this.windows.set(key, (window = { endsAt: now + WINDOW_MS, guessCount: 0 }));

    if (++window.guessCount >= MAX_GUESSES_PER_WINDOW) this.limitedUntil = Math.max(this.limitedUntil, window.endsAt);
    return window.guessCount > MAX_GUESSES_PER_WINDOW ? window.endsAt - now : undefined;
  }
}
