import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { runPeriodically } from '#libs/common';
import { logger } from '#libs/common/logger';
import { Config } from '#libs/config';
import { RedisConnections } from '#libs/redis';
import type { SessionEvent, SessionState } from '#libs/session';
import { SHARDS, type SessionKeys } from '../keys.js';
import { PubSubService } from '../pub-sub/pub-sub.service.js';
import { createFeedUpdate, type FeedUpdate } from './feed-update.js';
import { FeedRepository } from './feed.repository.js';

const FEED_ENABLED_CHANNEL = 'steerq:feed-enabled';
const MAX_INTERVAL_MS = 60_000;

/**
 * Decides whether this process's commits go to the feed, and trims it. The feed is enabled for all processes once one
 * has it configured. The others learn that when they connect, or from a notification, so their commits need no check.
 */
@Injectable()
export class FeedLifecycleService implements OnModuleInit, OnModuleDestroy {
  /** While it is `unknown`, each append checks for a feed. */
  private status: 'unknown' | 'disabled' | 'enabled' = 'unknown';
  private readonly intervalMs: number;
  private readonly shutdownController = new AbortController();

  constructor(
    private readonly repository: FeedRepository,
    private readonly pubSub: PubSubService,
    private readonly redis: RedisConnections,
    private readonly config: Config,
  ) {
    this.intervalMs = Math.min(MAX_INTERVAL_MS, Math.ceil((config.feed?.retentionMs ?? Infinity) / 2));
  }

  async onModuleInit(): Promise<void> {
    if (this.config.feed) {
      this.enableFeed();
      return await this.renewFeed().catch(logMaintenanceError);
    }
    // A notification is lost while the subscriber is disconnected.
    this.redis.subscriber.on('close', () => this.setStatusUnlessEnabled('unknown'));
    this.redis.subscriber.on('ready', () => void this.detectFeed());
    if (this.pubSub.isConnected) void this.detectFeed();
  }

  onModuleDestroy(): void {
    this.shutdownController.abort();
  }

  getFeedUpdate(keys: SessionKeys, events: readonly SessionEvent[], after: SessionState): FeedUpdate | undefined {
    if (this.status === 'disabled' || events.length === 0) return undefined;
    return createFeedUpdate(keys, events, after, this.config.feed !== undefined);
  }

  private async detectFeed(): Promise<void> {
    await this.pubSub.subscribeToChannel(FEED_ENABLED_CHANNEL, () => this.enableFeed());
    try {
      if (await this.repository.hasFeed()) this.enableFeed();
      else if (this.pubSub.isConnected) this.setStatusUnlessEnabled('disabled');
    } catch {
      // The status stays `unknown`, which is safe.
    }
  }

  private setStatusUnlessEnabled(status: 'unknown' | 'disabled'): void {
    if (this.status !== 'enabled') this.status = status;
  }

  private enableFeed(): void {
    if (this.status === 'enabled') return;
    this.status = 'enabled';
    if (!this.config.feed) logger.info('Another process has `feed` configured, so this one writes to the feed too');
    void runPeriodically(this.intervalMs, this.shutdownController.signal, () =>
      this.maintainFeed().catch(logMaintenanceError),
    );
  }

  private async renewFeed(): Promise<void> {
    const { config, redis } = this;
    if (!config.feed) return;
    await this.repository.renewFeed(config.feed.retentionMs);
    await redis.runWithTimeout(() => redis.commands.spublish(redis.channelPrefix + FEED_ENABLED_CHANNEL, ''));
  }

  /** Trimming lags by one interval, so that a reader that starts at the oldest events has time to advance. */
  private async maintainFeed(): Promise<void> {
    await this.renewFeed();
    for (const shardIndex of SHARDS.keys()) {
      for (let hasMore = true; hasMore && !this.shutdownController.signal.aborted;)
        hasMore = await this.repository.trimShard(shardIndex, this.intervalMs);
    }
  }
}

function logMaintenanceError(error: unknown): void {
  logger.warn({ cause: (error as Error).message }, 'Could not renew or trim the feed');
}
