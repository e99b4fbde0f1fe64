import type { FeedEvent } from '#libs/session';
import type { FeedCursor } from './feed-cursor.js';
import type { FeedSource } from './feed-update.js';
import type { FeedCommit, FeedPointer, FeedRepository, ShardScan } from './feed.repository.js';

const MAX_PAGE_BYTES = 4 * 1024 * 1024;
/** Bounds a page's work where most commits are erased or are other tenants'. */
const MAX_ROUNDS = 4;

export interface FeedFilter {
  /** Applied in Redis, so that other tenants' events are never transferred. */
  tenant?: string;
  canRead(source: FeedSource): boolean;
}

export interface FeedItem {
  event: FeedEvent;
  /** Resumes after `event`. */
  cursor: string;
}

export interface FeedBatch {
  items: FeedItem[];
  /** It may be past the last item's, where events were skipped. */
  cursor: string;
  hasMore: boolean;
}

/** Reads one page by merging the shards' feeds, oldest commit first, and advances `cursor` past it. */
export class FeedPageReader {
  private readonly items: FeedItem[] = [];
  private remainingBytes = MAX_PAGE_BYTES;

  constructor(
    private readonly repository: FeedRepository,
    private readonly cursor: FeedCursor,
    private readonly limit: number,
    private readonly filter: FeedFilter,
  ) {}

  async readPage(shardIndexes: number[]): Promise<FeedBatch> {
    let unfinishedShards = shardIndexes;
    for (let round = 0; round < MAX_ROUNDS && unfinishedShards.length > 0 && !this.isFull; round++)
      unfinishedShards = await this.readRound(unfinishedShards);
    return { items: this.items, cursor: this.cursor.toString(), hasMore: unfinishedShards.length > 0 };
  }

  private get isFull(): boolean {
    return this.items.length >= this.limit || this.remainingBytes <= 0;
  }

  /** Resolves to the shards that may have more. */
  private async readRound(shardIndexes: number[]): Promise<number[]> {
    // A further pointer for each shard, so that a short page still shows whether the shard has more.
    const maxPointers = Math.ceil((this.limit - this.items.length) / shardIndexes.length) + 1;
    const scans = await this.scanShards(shardIndexes, maxPointers);
    const pointers = this.selectPointers(scans);
    const commits = await this.repository.readCommits(pointers);
    // A missing commit counts as erased only if no trim has passed the position since the scan.
    const shardsWithMissingCommits = pointers.flatMap(({ shardIndex }, index) => (commits[index] ? [] : shardIndex));
    await this.scanShards([...new Set(shardsWithMissingCommits)], 0);

    const consumedPointers = new Set<FeedPointer>();
    for (const [index, pointer] of pointers.entries()) {
      if (!this.addCommit(pointer, commits[index])) break;
      consumedPointers.add(pointer);
    }
    const unfinishedShards: number[] = [];
    for (const { shardIndex, pointers: shardPointers, lastEntryId, hasMore } of scans) {
      const isConsumed = shardPointers.every((pointer) => consumedPointers.has(pointer));
      if (isConsumed) this.cursor.setPosition(shardIndex, { entryId: lastEntryId });
      if (hasMore || !isConsumed) unfinishedShards.push(shardIndex);
    }
    return unfinishedShards;
  }

  private scanShards(shardIndexes: number[], maxPointers: number): Promise<ShardScan[]> {
    const { repository, cursor, filter } = this;
    return Promise.all(
      shardIndexes.map((index) => repository.scanShard(index, cursor.getPosition(index), maxPointers, filter.tenant)),
    );
  }

  /** The oldest pointers that fill the page. The sort is stable, so each shard keeps its order. */
  private selectPointers(scans: ShardScan[]): FeedPointer[] {
    const pointers = scans
      .flatMap((scan) => scan.pointers)
      .sort((a, b) => Number.parseInt(a.entryId) - Number.parseInt(b.entryId));
    let remainingEvents = this.limit - this.items.length;
    let { remainingBytes } = this;
    const lastIndex = pointers.findIndex((pointer) => {
      remainingEvents -= pointer.eventCount - this.getOffset(pointer);
      remainingBytes -= pointer.byteCount;
      return remainingEvents <= 0 || remainingBytes <= 0;
    });
    return lastIndex < 0 ? pointers : pointers.slice(0, lastIndex + 1);
  }

  /** Returns whether the cursor has passed the whole commit. */
  private addCommit(pointer: FeedPointer, commit?: FeedCommit): boolean {
    const { shardIndex, entryId } = pointer;
    if (!commit || !this.filter.canRead(commit[0])) {
      this.cursor.setPosition(shardIndex, { entryId });
      return true;
    }
    const [{ sessionKey, tenant }, events] = commit;
    for (let index = this.getOffset(pointer); index < events.length; index++) {
      const event = { sessionKey, tenant, ...events[index]! };
      this.remainingBytes -= Buffer.byteLength(JSON.stringify(event));
      // An event over the byte limit is a page by itself.
      if (this.isFull && this.items.length > 0) return false;
      this.cursor.setPosition(shardIndex, { entryId, offset: index + 1 < events.length ? index + 1 : undefined });
      this.items.push({ event, cursor: this.cursor.toString() });
    }
    return true;
  }

  private getOffset({ shardIndex, entryId }: FeedPointer): number {
    const position = this.cursor.getPosition(shardIndex);
    return position.entryId === entryId ? (position.offset ?? 0) : 0;
  }
}
