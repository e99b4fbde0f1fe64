import { ResponseTimeout } from '#libs/common';
import type { Command, SessionEvent } from '#libs/session';
import type { AttachmentFiles } from '../append.js';
import type { PrivateValues } from '../private-values/private-update.js';

export interface CommandOptions {
  /** The result waits until no failover or crash can undo the commit. */
  awaitsDurability?: boolean;
  /** The message id, or ids, that the log must not have yet. */
  uniqueId?: string | string[];
  /** A permanent Redis error rejects the command. Otherwise it waits until an operator has corrected the error. */
  failsFast?: boolean;
  /** After its first conflict, other writers wait for it. Otherwise they do so after several. */
  requestsPriority?: boolean;
  files?: AttachmentFiles;
  /** Each is stored for as long as the state refers to it. */
  privateValues?: PrivateValues;
}

/** A command that waits for its commit. Without `command`, it only refreshes the cached state. */
export class PendingCommand {
  /** Its caller has a result, so it must not be decided again. */
  isSettled = false;
  /** By `performance.now()`. */
  readonly createdAt = performance.now();
  readonly uniqueIds: readonly string[];
  private readonly deferred = Promise.withResolvers<SessionEvent[]>();
  private timeout?: ResponseTimeout;

  constructor(
    readonly command: Command | undefined,
    readonly options: CommandOptions,
  ) {
    const { uniqueId = [] } = options;
    this.uniqueIds = typeof uniqueId === 'string' ? [uniqueId] : uniqueId;
  }

  get result(): Promise<SessionEvent[]> {
    return this.deferred.promise;
  }

  rejectAfter(timeoutMs: number, createError: () => Error): void {
    this.timeout = new ResponseTimeout(timeoutMs, () => this.reject(createError()));
  }

  resolve(events: SessionEvent[]): void {
    this.markSettled();
    this.deferred.resolve(events);
  }

  reject(error: unknown): void {
    this.markSettled();
    this.deferred.reject(error);
  }

  private markSettled(): void {
    this.isSettled = true;
    this.timeout?.[Symbol.dispose]();
  }
}
