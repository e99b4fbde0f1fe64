import { addAbortListener } from 'node:events';
import { logger } from '#libs/common/logger';
import type { ToolContext } from '../tool.js';

export interface PoolLimits {
  maxConnections: number;
  idleTimeoutMs: number;
}

export type PoolCaller = Pick<ToolContext, 'sessionKey' | 'historyId' | 'signal'>;

/** An import under another session key has the same `historyId`. */
export const getHistoryKey = ({ sessionKey, historyId }: PoolCaller): string => JSON.stringify([sessionKey, historyId]);

interface Closeable {
  close(): Promise<void>;
}

interface Entry<Connection> {
  key: string;
  sessionKey: string;
  connection: Connection;
  callCount: number;
  idleTimer?: NodeJS.Timeout;
}

interface Waiter<Connection> extends PromiseWithResolvers<Entry<Connection>> {
  key: string;
  sessionKey: string;
}

/** One server's connections, one for each session's history. A connection is never passed on to another history. */
export class ConnectionPool<Connection extends Closeable> {
  private readonly entries = new Map<string, Entry<Connection>>();
  /** Least recently used first. */
  private readonly idleEntries = new Set<Entry<Connection>>();
  /** These count towards `maxConnections`, because their processes still run. */
  private readonly pendingCloses = new Set<Promise<void>>();
  /** In arrival order. */
  private readonly waiters = new Set<Waiter<Connection>>();
  private isClosed = false;

  constructor(
    private readonly serverName: string,
    private readonly limits: PoolLimits,
    private readonly createConnection: () => Connection,
  ) {}

  /** Runs `action` on the caller's connection. Waits for a free slot until `caller.signal` aborts. */
  async useConnection<Result>(
    caller: PoolCaller,
    action: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    const entry = await this.acquireEntry(caller);
    try {
      return await action(entry.connection);
    } finally {
      this.releaseEntry(entry);
    }
  }

  hasOtherSession(sessionKey: string): boolean {
    return this.entries.values().some((entry) => entry.sessionKey !== sessionKey);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const entry of this.entries.values()) this.closeEntry(entry);
    this.serveWaiters();
    await Promise.all(this.pendingCloses);
  }

  private async acquireEntry(caller: PoolCaller): Promise<Entry<Connection>> {
    const { sessionKey, signal } = caller;
    signal.throwIfAborted();
    const key = getHistoryKey(caller);
    if (!this.entries.has(key)) this.closeEarlierHistories(sessionKey);

    const waiter = { key, sessionKey, ...Promise.withResolvers<Entry<Connection>>() };
    using _abortListener = addAbortListener(signal, () => this.abortWaiter(waiter, signal.reason));
    this.waiters.add(waiter);
    this.serveWaiters();
    return await waiter.promise;
  }

  private releaseEntry(entry: Entry<Connection>): void {
    if (--entry.callCount > 0 || this.isClosed) return;
    this.idleEntries.add(entry);
    entry.idleTimer = setTimeout(() => this.closeEntry(entry), this.limits.idleTimeoutMs).unref();
    this.serveWaiters();
  }

  private abortWaiter(waiter: Waiter<Connection>, reason: unknown): void {
    if (!this.waiters.delete(waiter)) return;
    if ((reason as Error | undefined)?.name === 'TimeoutError') {
      const context = { server: this.serverName, maxConnections: this.limits.maxConnections };
      logger.warn(context, 'A call timed out while it waited for an MCP connection');
    }
    waiter.reject(reason);
  }

  /** Gives each waiter its connection if it can, and closes one idle connection for each history that lacks a slot. */
  private serveWaiters(): void {
    const blockedKeys = new Set<string>();
    for (const waiter of this.waiters) {
      if (this.isClosed) {
        this.waiters.delete(waiter);
        waiter.reject(new Error('The worker is shutting down.'));
        continue;
      }
      const entry = this.entries.get(waiter.key) ?? this.createEntry(waiter);
      if (entry) this.assignEntry(waiter, entry);
      else blockedKeys.add(waiter.key);
    }
    for (const entry of this.idleEntries) {
      if (this.pendingCloses.size >= blockedKeys.size) break;
      this.closeEntry(entry);
    }
  }

  /** Returns `undefined` if the pool is full. */
  private createEntry({ key, sessionKey }: Waiter<Connection>): Entry<Connection> | undefined {
    if (this.entries.size + this.pendingCloses.size >= this.limits.maxConnections) return undefined;
    return this.entries.getOrInsert(key, { key, sessionKey, connection: this.createConnection(), callCount: 0 });
  }

  private assignEntry(waiter: Waiter<Connection>, entry: Entry<Connection>): void {
    this.waiters.delete(waiter);
    this.clearIdleState(entry);
    entry.callCount++;
    waiter.resolve(entry);
  }

  private closeEarlierHistories(sessionKey: string): void {
    for (const entry of this.idleEntries) if (entry.sessionKey === sessionKey) this.closeEntry(entry);
  }

  private closeEntry(entry: Entry<Connection>): void {
    this.entries.delete(entry.key);
    this.clearIdleState(entry);
    const pendingClose = entry.connection
      .close()
      .catch((error: unknown) =>
        logger.warn({ server: this.serverName, err: error }, 'Could not close an MCP connection'),
      )
      .finally(() => {
        this.pendingCloses.delete(pendingClose);
        this.serveWaiters();
      });
    this.pendingCloses.add(pendingClose);
  }

  private clearIdleState(entry: Entry<Connection>): void {
    this.idleEntries.delete(entry);
    clearTimeout(entry.idleTimer);
  }
}
