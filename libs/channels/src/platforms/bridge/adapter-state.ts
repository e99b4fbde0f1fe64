import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import type { Lock, StateAdapter } from 'chat';
import { logger } from '#libs/common/logger';
import type { BridgeRepository } from './bridge.repository.js';

interface Transaction {
  writes: Map<string, { value: unknown; ttlMs?: number }>;
  isOpen: boolean;
  readError?: unknown;
}

const doNothing = async (): Promise<void> => {};
const rejectQueueCall = (): Promise<never> => Promise.reject(new Error("Chat SDK's queue is not available."));

/**
 * An adapter's state, in Redis. A webhook's writes are buffered until its updates are stored: some adapters mark an
 * event as seen first, and would discard its redelivery after a 503 or a crash.
 */
export class AdapterState implements StateAdapter {
  readonly connect = doNothing;
  readonly disconnect = doNothing;
  readonly subscribe = doNothing;
  readonly unsubscribe = doNothing;
  readonly isSubscribed = async (): Promise<boolean> => false;
  readonly enqueue = rejectQueueCall;
  readonly dequeue = rejectQueueCall;
  readonly queueDepth = rejectQueueCall;
  private readonly transactions = new AsyncLocalStorage<Transaction>();
  private readonly locks = new Map<string, Lock>();

  constructor(
    private readonly outlet: string,
    private readonly repository: BridgeRepository,
  ) {}

  /** Saves the writes of `task` only if it resolves and `shouldCommit` accepts its result. */
  async runInTransaction<Result>(
    task: () => Promise<Result>,
    shouldCommit: (result: Result) => boolean,
  ): Promise<Result> {
    const transaction: Transaction = { writes: new Map(), isOpen: true };
    const result = await this.transactions.run(transaction, task).finally(() => (transaction.isOpen = false));
    if (!shouldCommit(result)) return result;
    const writes = transaction.writes.entries().map(([key, { value, ttlMs }]) => this.set(key, value, ttlMs));
    // The updates are stored, so the webhook is acknowledged in any case.
    await Promise.all(writes).catch((error: unknown) => {
      logger.warn({ outlet: this.outlet, err: error }, "Could not save an adapter's state");
    });
    return result;
  }

  async get<Value>(key: string): Promise<Value | null> {
    const transaction = this.findOpenTransaction();
    const write = transaction?.writes.get(key);
    if (write) return write.value as Value;
    return this.repository.loadValue<Value>(this.outlet, `state:${key}`).catch((error: unknown) => {
      if (transaction) transaction.readError = error;
      throw error;
    });
  }

  /** An adapter may ignore a failed read, and then name another sender or thread than it should. */
  assertReadsSucceeded(): void {
    const { readError } = this.findOpenTransaction() ?? {};
    if (readError) throw readError;
  }

  async set(key: string, value: unknown, ttlMs?: number): Promise<void> {
    const transaction = this.findOpenTransaction();
    if (transaction) transaction.writes.set(key, { value, ttlMs });
    else await this.repository.saveValue(this.outlet, `state:${key}`, value ?? null, ttlMs);
  }

  /** Not atomic. It need not be, because the session's log deduplicates. */
  async setIfNotExists(key: string, value: unknown, ttlMs?: number): Promise<boolean> {
    if ((await this.get(key)) !== null) return false;
    await this.set(key, value, ttlMs);
    return true;
  }

  delete(key: string): Promise<void> {
    return this.set(key, null);
  }

  async getList<Value>(key: string): Promise<Value[]> {
    return (await this.get<Value[]>(key)) ?? [];
  }

  async appendToList(key: string, value: unknown, options: { maxLength?: number; ttlMs?: number } = {}): Promise<void> {
    const list = [...(await this.getList(key)), value];
    await this.set(key, list.slice(-(options.maxLength ?? 0)), options.ttlMs);
  }

  /** Locks are local to the process. */
  async acquireLock(threadId: string, ttlMs: number): Promise<Lock | null> {
    if ((this.locks.get(threadId)?.expiresAt ?? 0) > Date.now()) return null;
    const lock = { threadId, token: randomUUID(), expiresAt: Date.now() + ttlMs };
    this.locks.set(threadId, lock);
    return lock;
  }

  async extendLock({ threadId, token }: Lock, ttlMs: number): Promise<boolean> {
    const lock = this.locks.get(threadId);
    if (lock?.token !== token) return false;
    lock.expiresAt = Date.now() + ttlMs;
    return true;
  }

  async releaseLock({ threadId, token }: Lock): Promise<void> {
    if (this.locks.get(threadId)?.token === token) this.locks.delete(threadId);
  }

  async forceReleaseLock(threadId: string): Promise<void> {
    this.locks.delete(threadId);
  }

  private findOpenTransaction(): Transaction | undefined {
    const transaction = this.transactions.getStore();
    return transaction?.isOpen ? transaction : undefined;
  }
}
