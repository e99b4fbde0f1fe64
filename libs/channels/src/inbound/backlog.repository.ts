import { hash, randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { RedisConnections, type Script } from '#libs/redis';
import type { Update } from '../platforms/platform.js';

export const MAX_BACKLOG_LENGTH = 1000;
export const MAX_BACKLOG_AGE_MS = 7 * 86_400_000;
/** Frees the backlogs of a bot that is no longer configured. */
const BACKLOG_TTL_MS = 2 * MAX_BACKLOG_AGE_MS;
/** As long as a platform delivers an update again. */
const MARKER_TTL_MS = 86_400_000;
/** Enough for the parts of one user action. */
const READ_COUNT = 64;
const KEY_PREFIX = 'steerq:{channels}:';

/** One chat or thread of one bot. */
export interface BacklogAddress {
  outlet: string;
  chatKey: string;
}

export interface BacklogEntry {
  update: Update;
  receivedAt: number;
  serialized: string;
}

const getChatsKey = (outlet: string): string => `${KEY_PREFIX}backlogs:${outlet}`;
const getBacklogKey = ({ outlet, chatKey }: BacklogAddress): string => `${KEY_PREFIX}backlog:${outlet}:${chatKey}`;

/** A message that is merged into another has no id in the log, so only its marker shows that it is a duplicate. */
const getMarkerKey = ({ outlet, chatKey }: BacklogAddress, { type, id }: Update): string =>
  `${KEY_PREFIX}appended:${type === 'message' ? hash('sha1', `${outlet}:${chatKey}:${id}`, 'base64url') : randomUUID()}`;

/** The id keeps equal updates apart, because entries are removed by value. */
const serializeEntry = (update: Update, receivedAt: number): string =>
  JSON.stringify({ id: randomUUID(), receivedAt, update });

/** Stores each chat's backlog: the updates that are acknowledged to the platform, but not yet in a session's log. */
@Injectable()
export class BacklogRepository {
  private readonly appendScript: Script<number>;
  private readonly advanceScript: Script<string[]>;

  constructor(private readonly redis: RedisConnections) {
    this.appendScript = redis.defineScript(new URL('../scripts/appendToBacklog.lua', import.meta.url));
    this.advanceScript = redis.defineScript(new URL('../scripts/advanceBacklog.lua', import.meta.url));
  }

  /** Whether `update` must go to the backlog: that has earlier updates, or has had this one. */
  async requiresBacklog(address: BacklogAddress, update: Update): Promise<boolean> {
    const keys = [getBacklogKey(address), getMarkerKey(address, update)];
    return (await this.redis.runWithTimeout(() => this.redis.commands.exists(keys))) > 0;
  }

  /** Resolves to true once the update is durable, or to false if the backlog is full. */
  async appendUpdate(address: BacklogAddress, update: Update): Promise<boolean> {
    const markerKey = getMarkerKey(address, update);
    const entry = serializeEntry(update, Date.now());
    const isAppended = await this.redis.runWithTimeout(() =>
      this.appendScript(
        [getBacklogKey(address), getChatsKey(address.outlet), markerKey],
        [address.chatKey, entry, MAX_BACKLOG_LENGTH, BACKLOG_TTL_MS, MARKER_TTL_MS],
      ),
    );
    if (!isAppended) return false;
    await this.redis.waitUntilDurable({
      barrierKey: `${KEY_PREFIX}barrier`,
      isApplied: async (client) => (await client.exists(markerKey)) === 1,
    });
    return true;
  }

  /** Removes `removed`, in favour of `merged` if that is given, and resolves to the oldest remaining entries. */
  async advanceBacklog(
    address: BacklogAddress,
    removed: BacklogEntry[] = [],
    merged?: Update,
  ): Promise<BacklogEntry[]> {
    const replacement = merged ? serializeEntry(merged, removed[0]!.receivedAt) : '';
    const entries = await this.redis.runWithTimeout(() =>
      this.advanceScript(
        [getBacklogKey(address), getChatsKey(address.outlet)],
        [address.chatKey, READ_COUNT, replacement, ...removed.map(({ serialized }) => serialized)],
      ),
    );
    return entries.map((serialized) => ({ ...(JSON.parse(serialized) as BacklogEntry), serialized }));
  }

  /** The `chatKey` of each backlog whose next attempt is due. Those that have never failed come first. */
  listDueChats(outlet: string, limit: number): Promise<string[]> {
    return this.redis.runWithTimeout(() =>
      this.redis.commands.zrangebyscore(getChatsKey(outlet), 0, Date.now(), 'LIMIT', 0, limit),
    );
  }

  async postponeChat({ outlet, chatKey }: BacklogAddress, delayMs: number): Promise<void> {
    await this.redis.runWithTimeout(() =>
      this.redis.commands.zadd(getChatsKey(outlet), 'XX', Date.now() + delayMs, chatKey),
    );
  }
}
