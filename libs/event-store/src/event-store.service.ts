import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { logger } from '#libs/common/logger';
import { Timings } from '#libs/config';
import { RedisConnections } from '#libs/redis';
import type { SessionEvent, SessionState } from '#libs/session';
import { EventStoreRepository } from './event-store.repository.js';
import { FeedLifecycleService } from './feed/feed-lifecycle.service.js';
import { PubSubService } from './pub-sub/pub-sub.service.js';
import type { SessionWatcher } from './session-cache.js';
import { SessionHandle, type SessionDependencies } from './session-handle.js';

/** A conversation's next message often follows soon, and then needs no new subscription. */
const UNSUBSCRIBE_DELAY_MS = 2000;
const CACHE_LIMITS = { max: 10_000, maxSize: 64 * 1024 * 1024, ttl: 60_000 };

/** An entry that this process has appended. */
export interface Commit {
  readonly before: SessionState;
  readonly after: SessionState;
  readonly events: readonly SessionEvent[];
  /** The commands that enqueued a message. `createdAt` is by `performance.now()`. */
  readonly enqueuingCommands: readonly { createdAt: number }[];
}

export type CommitListener = (session: SessionHandle, commit: Commit) => void;

export interface SessionWatch extends Disposable {
  session: SessionHandle;
}

/** This process's session handles. An idle one is evicted within about a minute. */
@Injectable()
export class EventStore {
  private readonly subscribedSessions = new Map<string, { session: SessionHandle; unwatchedAt: number }>();
  private readonly cachedSessions = new LRUCache<string, SessionHandle>({
    ...CACHE_LIMITS,
    sizeCalculation: ({ cache }) => cache.estimatedBytes,
  });
  private readonly commitListeners: CommitListener[] = [];
  private readonly dependencies: SessionDependencies;

  constructor(
    redis: RedisConnections,
    repository: EventStoreRepository,
    pubSub: PubSubService,
    feed: FeedLifecycleService,
    timings: Timings,
  ) {
    const onCommit: CommitListener = (session, commit) => this.emitCommit(session, commit);
    this.dependencies = { redis, repository, pubSub, feed, timings, onCommit };
  }

  getSession(key: string): SessionHandle {
    return (
      this.subscribedSessions.get(key)?.session ??
      this.cachedSessions.get(key) ??
      this.cacheSession(new SessionHandle(key, this.dependencies))
    );
  }

  /** Rejects with `StorageUnavailableError` instead of waiting for Redis. */
  async getCurrentState(key: string): Promise<SessionState> {
    const session = this.getSession(key);
    await session.refreshStateWithTimeout();
    return session.state;
  }

  /** Keeps a session's state current, whichever process writes to it, until the result is disposed of. */
  watchSession(key: string, watcher: SessionWatcher): SessionWatch {
    const entry = this.subscribedSessions.getOrInsertComputed(key, () => ({
      session: this.getSession(key),
      unwatchedAt: 0,
    }));
    const { session } = entry;
    session.subscription.addWatcher(watcher);
    return {
      session,
      [Symbol.dispose]: () => {
        if (session.subscription.removeWatcher(watcher)) entry.unwatchedAt = performance.now();
      },
    };
  }

  /** Calls `listener` after each commit that this process makes. */
  onCommit(listener: CommitListener): void {
    this.commitListeners.push(listener);
  }

  getWatchedSessions(): SessionHandle[] {
    const sessions = this.subscribedSessions.values().map(({ session }) => session);
    return sessions.filter(({ cache }) => cache.watchers.size > 0).toArray();
  }

  evictIdleSessions(): void {
    const cutoff = performance.now() - UNSUBSCRIBE_DELAY_MS;
    for (const { session, unwatchedAt } of this.subscribedSessions.values()) {
      if (session.cache.watchers.size > 0 || unwatchedAt > cutoff) continue;
      session.subscription.unsubscribeFromLog();
      this.subscribedSessions.delete(session.key);
      this.cacheSession(session);
    }
    this.cachedSessions.purgeStale();
  }

  private emitCommit(session: SessionHandle, commit: Commit): void {
    if (!this.subscribedSessions.has(session.key)) this.cacheSession(session);
    for (const listener of this.commitListeners) {
      try {
        listener(session, commit);
      } catch (error) {
        // The commit is stored. Rethrowing would reject the session's other commands, and so fail its run.
        logger.error({ session: session.key, err: error }, 'A commit listener failed');
      }
    }
  }

  private cacheSession(session: SessionHandle): SessionHandle {
    // The cache calculates a value's size only on insertion.
    this.cachedSessions.delete(session.key);
    this.cachedSessions.set(session.key, session);
    return session;
  }
}
