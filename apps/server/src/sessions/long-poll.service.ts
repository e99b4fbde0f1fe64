import type { Writable } from 'node:stream';
import { Injectable, ServiceUnavailableException } from '@nestjs/common';
import { Config } from '#libs/config';
import { SessionQueryService } from '#libs/event-store';
import { isFinalStatus, type Message } from '#libs/session';
import { getExpiryTime, type Caller } from '../auth/caller.js';
import { LoginRepository } from '../auth/login.repository.js';
import { ShutdownState } from '../health/shutdown-state.js';

const LONG_POLL_TIMEOUT_MS = 5 * 60_000;

/** The pending requests with `?wait=true`. */
@Injectable()
export class LongPollService {
  /** One per pending poll. */
  private readonly cancelCallbacks = new Set<() => void>();

  constructor(
    private readonly config: Config,
    private readonly queries: SessionQueryService,
    private readonly logins: LoginRepository,
    private readonly shutdownState: ShutdownState,
  ) {
    shutdownState.serverCloseSignal.addEventListener('abort', () => {
      for (const cancelPoll of this.cancelCallbacks) cancelPoll();
    });
  }

  assertCapacity(): void {
    const limit = this.config.limits.streams;
    if (this.cancelCallbacks.size >= limit)
      throw new ServiceUnavailableException(
        `This process has ${limit} pending long polls, its limit (limits.streams).`,
      );
  }

  /** Resolves with the message's current state on a timeout, at shutdown, when `caller` expires, or when `connection` closes. */
  async waitForFinalStatus(caller: Caller, key: string, message: Message, connection: Writable): Promise<Message> {
    if (isFinalStatus(message.status) || connection.destroyed) return message;

    const waiter = this.queries.waitForFinalStatus(key, message);
    const cancelPoll = (): void => waiter.cancelWait();
    const timer = setTimeout(
      cancelPoll,
      Math.min(LONG_POLL_TIMEOUT_MS, Math.max(0, getExpiryTime(caller) - Date.now())),
    );
    connection.on('close', cancelPoll);
    this.cancelCallbacks.add(cancelPoll);
    if (this.shutdownState.serverCloseSignal.aborted) cancelPoll();
    try {
      const result = await waiter.result;
      return (await this.isLoggedOut(caller)) ? message : result;
    } finally {
      clearTimeout(timer);
      connection.off('close', cancelPoll);
      this.cancelCallbacks.delete(cancelPoll);
    }
  }

  /** Also true if Redis cannot tell. */
  private async isLoggedOut(caller: Caller): Promise<boolean> {
    if (caller.kind !== 'operator' || !caller.login) return false;
    return this.logins.isRevoked(caller.login.id).catch(() => true);
  }
}
