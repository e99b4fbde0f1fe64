import { Injectable } from '@nestjs/common';
import { sleepUnlessAborted } from '#libs/common';
import { Config } from '#libs/config';
import { isPermanentError, StorageUnavailableError } from '#libs/redis';
import { CommandRejectedError } from '#libs/session';
import { SHARDS } from '../keys.js';
import { FeedCursor } from './feed-cursor.js';
import { FeedPageReader, type FeedBatch, type FeedFilter } from './feed-page-reader.js';
import { FeedRepository } from './feed.repository.js';

const POLL_INTERVAL_MS = 200;
const SHARD_INDEXES = [...SHARDS.keys()];

export interface FeedQuery extends FeedFilter {
  /** Without it, reading starts where the retention begins. */
  cursor?: string;
  limit: number;
}

/** Reads the feed of all sessions. It returns only durable events and cursors, so a failover takes none back. */
@Injectable()
export class FeedQueryService {
  /** Shared by this process's followers, so that an idle one costs no request. */
  private lastPoll?: { at: number; entryIds: Promise<(string | undefined)[]> };

  constructor(
    private readonly repository: FeedRepository,
    private readonly config: Config,
  ) {}

  async readBatch(query: FeedQuery, shardIndexes = SHARD_INDEXES): Promise<FeedBatch> {
    const { repository, config } = this;
    if (!config.feed)
      throw new CommandRejectedError('not-found', 'The feed is not enabled on this process. Set feed.retentionMs.');
    const cursor = query.cursor
      ? FeedCursor.parseCursor(query.cursor)
      : new FeedCursor(await repository.renewFeed(config.feed.retentionMs));
    const durableIds = query.cursor ? SHARD_INDEXES.map((index) => cursor.getPosition(index).entryId) : [];

    const batch = await new FeedPageReader(repository, cursor, query.limit, query).readPage(shardIndexes);
    await Promise.all(
      shardIndexes.map(async (index) => {
        const { entryId } = cursor.getPosition(index);
        if (entryId !== durableIds[index]) await repository.waitUntilDurable(index, entryId);
      }),
    );
    return batch;
  }

  /** Yields `firstBatch` and each later one, until `signal` aborts. It waits during an outage. */
  async *followFeed(firstBatch: FeedBatch, query: FeedQuery, signal: AbortSignal): AsyncGenerator<FeedBatch> {
    yield firstBatch;
    let { cursor, hasMore } = firstBatch;
    while (hasMore ? !signal.aborted : await sleepUnlessAborted(POLL_INTERVAL_MS, signal)) {
      try {
        const batch = await this.readBatch(
          { ...query, cursor },
          hasMore ? SHARD_INDEXES : await this.listUnreadShards(cursor),
        );
        if (batch.cursor !== cursor) yield batch;
        ({ cursor, hasMore } = batch);
      } catch (error) {
        if (!(error instanceof StorageUnavailableError) || isPermanentError(error)) throw error;
        hasMore = false;
      }
    }
  }

  private async listUnreadShards(cursorText: string): Promise<number[]> {
    if (!this.lastPoll || performance.now() - this.lastPoll.at >= POLL_INTERVAL_MS / 2)
      this.lastPoll = { at: performance.now(), entryIds: this.repository.getLastEntryIds() };
    const lastEntryIds = await this.lastPoll.entryIds;
    const cursor = FeedCursor.parseCursor(cursorText);
    return SHARD_INDEXES.filter((index) => {
      const { entryId, offset } = cursor.getPosition(index);
      return entryId !== lastEntryIds[index] || offset !== undefined;
    });
  }
}
