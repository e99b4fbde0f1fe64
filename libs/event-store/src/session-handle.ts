import type { Timings } from '#libs/config';
import { createUnreachableError, type RedisConnections } from '#libs/redis';
import type { Command, SessionEvent, SessionState } from '#libs/session';
import type { CommandBatch } from './commands/command-batch.js';
import { CommandHandler } from './commands/command-handler.js';
import { PendingCommand, type CommandOptions } from './commands/pending-command.js';
import type { EventStoreRepository } from './event-store.repository.js';
import type { FeedLifecycleService } from './feed/feed-lifecycle.service.js';
import { getSessionKeys, type SessionKeys } from './keys.js';
import { DeltaPublisher } from './pub-sub/delta-publisher.js';
import type { PubSubService } from './pub-sub/pub-sub.service.js';
import { SessionSubscription } from './pub-sub/session-subscription.js';
import { SessionCache } from './session-cache.js';
import type { StreamVersion } from './stream-entry.js';

export interface SessionDependencies {
  redis: RedisConnections;
  repository: EventStoreRepository;
  pubSub: PubSubService;
  feed: FeedLifecycleService;
  timings: Timings;
  onCommit(session: SessionHandle, batch: CommandBatch): void;
}

/** A process's handle on one session: its cached state, and the commands that change it. */
export class SessionHandle {
  readonly keys: SessionKeys;
  readonly cache = new SessionCache();
  readonly deltas: DeltaPublisher;
  readonly subscription: SessionSubscription;
  private readonly commandHandler: CommandHandler;

  constructor(
    readonly key: string,
    private readonly dependencies: SessionDependencies,
  ) {
    const { repository, pubSub, feed, timings } = dependencies;
    this.keys = getSessionKeys(key);
    this.deltas = new DeltaPublisher(this.keys, this.cache, pubSub);
    this.subscription = new SessionSubscription(this.keys, this.cache, this.deltas, pubSub, () =>
      this.refreshState({ failsFast: true }),
    );
    this.commandHandler = new CommandHandler(
      this.keys,
      this.cache,
      this.subscription,
      repository,
      feed,
      timings,
      (batch) => dependencies.onCommit(this, batch),
    );
  }

  /** It may be stale. Commands are always checked against the log. */
  get state(): SessionState {
    return this.cache.state;
  }

  get version(): StreamVersion {
    return this.cache.version;
  }

  /**
   * Resolves to the command's events once they are stored, however long Redis is unavailable.
   * Commands that are executed in the same tick are decided in order and share a commit.
   */
  executeCommand(command: Command, options: CommandOptions = {}): Promise<SessionEvent[]> {
    return this.commandHandler.enqueueCommand(new PendingCommand(command, options));
  }

  /** As `executeCommand`, for a command that is acknowledged to a caller. A timeout is a `StorageUnavailableError`. */
  executeWithTimeout(command: Command, options: CommandOptions = {}): Promise<SessionEvent[]> {
    return this.enqueueWithTimeout(
      new PendingCommand(command, { ...options, awaitsDurability: true, failsFast: true }),
    );
  }

  /** Resolves once `state` is current, however long Redis is unavailable. */
  refreshState(options: CommandOptions = {}): Promise<unknown> {
    return this.commandHandler.enqueueCommand(new PendingCommand(undefined, options));
  }

  refreshStateWithTimeout(): Promise<unknown> {
    return this.enqueueWithTimeout(new PendingCommand(undefined, { failsFast: true }));
  }

  private enqueueWithTimeout(pending: PendingCommand): Promise<SessionEvent[]> {
    const { redis } = this.dependencies;
    if (!redis.isReachable) return Promise.reject(createUnreachableError());
    pending.rejectAfter(redis.commitTimeoutMs, redis.createTimeoutError);
    return this.commandHandler.enqueueCommand(pending);
  }
}
