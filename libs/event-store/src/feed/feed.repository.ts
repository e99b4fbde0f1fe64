import { Injectable } from '@nestjs/common';
import { RedisConnections, type Script } from '#libs/redis';
import { CommandRejectedError, type SessionEvent } from '#libs/session';
import { SHARDS } from '../keys.js';
import { describeFeedEntry } from '../writes.js';
import type { FeedPosition } from './feed-cursor.js';
import type { FeedSource } from './feed-update.js';

const CURSOR_ERRORS = {
  expired: 'The cursor is older than feed.retentionMs, and events after it have been removed. Start again without one.',
  lost: "The feed no longer has the cursor's position: Redis lost data, or the feed was disabled. Start again without a cursor.",
};

export interface FeedPointer {
  shardIndex: number;
  entryId: string;
  sessionDigest: string;
  eventCount: number;
  byteCount: number;
}

export interface ShardScan {
  shardIndex: number;
  pointers: FeedPointer[];
  /** It follows the last pointer if other tenants' entries were skipped. */
  lastEntryId: string;
  hasMore: boolean;
}

export type FeedCommit = [source: FeedSource, events: SessionEvent[]];

type RawPointer = [entryId: string, sessionDigest: string, eventCount: number, byteCount: number];
type ScanReply = ['scanned', lastEntryId: string, hasMore: 0 | 1, RawPointer[]] | [keyof typeof CURSOR_ERRORS];

/** The shards' feeds in Redis. Each request rejects with `StorageUnavailableError` instead of waiting for Redis. */
@Injectable()
export class FeedRepository {
  private readonly renewScript: Script<string>;
  private readonly trimScript: Script<0 | 1>;
  private readonly scanScript: Script<ScanReply>;

  constructor(private readonly redis: RedisConnections) {
    this.renewScript = redis.defineScript(new URL('../scripts/renewFeed.lua', import.meta.url));
    this.trimScript = redis.defineScript(new URL('../scripts/trimFeed.lua', import.meta.url));
    this.scanScript = redis.defineScript(new URL('../scripts/scanFeed.lua', import.meta.url));
  }

  /** Unlike the other methods, it waits for the connection. */
  async hasFeed(): Promise<boolean> {
    return (await this.redis.commands.exists(SHARDS[0]!.feedKey)) === 1;
  }

  /** Creates the feed if it is missing. Resolves to the positions at which its retention begins. */
  async renewFeed(retentionMs: number): Promise<FeedPosition[]> {
    const entryIds = await this.requestEach(SHARDS, ({ feedKey, feedSettingsKey }) =>
      this.renewScript([feedKey, feedSettingsKey], [retentionMs]),
    );
    return entryIds.map((entryId) => ({ entryId }));
  }

  /** Removes one batch. Resolves to whether there may be more. */
  async trimShard(shardIndex: number, graceMs: number): Promise<boolean> {
    const { feedKey, feedSettingsKey, migrationGuardKey, feedEventsPrefix } = SHARDS[shardIndex]!;
    const reply = await this.redis.runWithTimeout(() =>
      this.trimScript([feedKey, feedSettingsKey, migrationGuardKey], [feedEventsPrefix, graceMs]),
    );
    return reply === 1;
  }

  /** Rejects if the feed cannot continue from `position` without a gap. */
  async scanShard(shardIndex: number, position: FeedPosition, maxPointers: number, tenant = ''): Promise<ShardScan> {
    const args = [position.entryId, position.offset ? 1 : 0, tenant, maxPointers];
    const reply = await this.redis.runWithTimeout(() => this.scanScript([SHARDS[shardIndex]!.feedKey], args));
    if (reply[0] !== 'scanned') throw new CommandRejectedError(`cursor-${reply[0]}`, CURSOR_ERRORS[reply[0]]);
    const [, lastEntryId, hasMore, rawPointers] = reply;
    const pointers = rawPointers.map(([entryId, sessionDigest, eventCount, byteCount]) => ({
      shardIndex,
      entryId,
      sessionDigest,
      eventCount,
      byteCount,
    }));
    return { shardIndex, pointers, lastEntryId, hasMore: hasMore === 1 };
  }

  /** A commit is `undefined` if it has been erased or trimmed. */
  async readCommits(pointers: readonly FeedPointer[]): Promise<(FeedCommit | undefined)[]> {
    const values = await this.requestEach(pointers, ({ shardIndex, sessionDigest, entryId }) =>
      this.redis.commands.hget(SHARDS[shardIndex]!.feedEventsPrefix + sessionDigest, entryId),
    );
    return values.map((value) => (value ? (JSON.parse(value) as FeedCommit) : undefined));
  }

  async getLastEntryIds(): Promise<(string | undefined)[]> {
    const replies = await this.requestEach(SHARDS, ({ feedKey }) =>
      this.redis.commands.xrevrange(feedKey, '+', '-', 'COUNT', 1),
    );
    return replies.map(([entry]) => entry?.[0]);
  }

  /** Resolves once no failover or crash can lose the shard's feed up to `entryId`. */
  waitUntilDurable(shardIndex: number, entryId: string): Promise<void> {
    return this.redis.waitUntilDurable(describeFeedEntry(SHARDS[shardIndex]!, entryId));
  }

  private requestEach<Item, Reply>(items: readonly Item[], request: (item: Item) => Promise<Reply>): Promise<Reply[]> {
    this.redis.batchWrites();
    return this.redis.runWithTimeout(() => Promise.all(items.map(request)));
  }
}
