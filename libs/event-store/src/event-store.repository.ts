import { Injectable, Optional } from '@nestjs/common';
import { RedisConnections, StorageUnavailableError, type RedisClient, type Script } from '#libs/redis';
import { INITIAL_STATE, type SessionEvent, type SessionState } from '#libs/session';
import type { AppendRequest, AppendResult } from './append.js';
import { ArchiveRestorer } from './archive/archive-restorer.js';
import { ArchiveUnavailableError } from './archive/archive-unavailable-error.js';
import type { SessionContents, SessionItem } from './archive/session-contents.js';
import { compressEntry } from './entry-compression.js';
import { describeAppend } from './writes.js';
import { getApprovalField, MESSAGE_FIELD_PREFIXES, PART_TYPES, SESSION_PARTS } from './keys.js';
import type { SessionKeys, SessionPart } from './keys.js';
import { EMPTY_VERSION, getVersionSeq, parseStreamEntry } from './stream-entry.js';
import type { RawStreamEntry, StreamEntry, StreamVersion } from './stream-entry.js';

const READ_PAGE_SIZE = 128;
/** The most entries that appendEvents.lua returns, so that a long replay never blocks Redis. */
const CONFLICT_PAGE_SIZE = 1000;

type ConflictDetails = [isKnown: 0 | 1, state: Buffer | null, RawStreamEntry[], isSnapshotMissing: 0 | 1];
type AppendReply = [outcome: Buffer, ...details: unknown[]];

/** Appends to and reads sessions' logs in Redis. During an outage, every method waits for the connection. */
@Injectable()
export class EventStoreRepository {
  private readonly appendScript: Script<AppendReply>;

  constructor(
    private readonly redis: RedisConnections,
    @Optional() private readonly archiveRestorer?: ArchiveRestorer,
  ) {
    this.appendScript = redis.defineScript(new URL('scripts/appendEvents.lua', import.meta.url), 'binary');
  }

  waitBeforeRetry(): Promise<void> {
    return this.redis.waitBeforeRetry();
  }

  async appendEvents(keys: SessionKeys, request: AppendRequest): Promise<AppendResult> {
    const { options, serializedEvents, serializedSnapshot = '', files } = request;
    const compressedEvents = this.redis.compressesEntries && options.newVersion ? compressEntry(serializedEvents) : '';
    const [outcomeName, ...details] = await this.appendScript(
      [keys.log, keys.meta, keys.shard.deadlinesKey, keys.deltas, keys.shard.activityKey, keys.files, keys.thread],
      [
        JSON.stringify(options),
        serializedEvents,
        compressedEvents,
        serializedSnapshot,
        ...(files ? [...files].flat() : []),
      ],
    );
    const outcome = outcomeName.toString() as AppendResult['outcome'];
    switch (outcome) {
      case 'stored':
        return { outcome, deltaSubscriberCount: details[0] as number };
      case 'conflict':
        return this.readConflict(keys, details as ConflictDetails);
      case 'duplicate':
        return { outcome, messageIds: (details[0] as Buffer[]).map(String) };
      default:
        return { outcome };
    }
  }

  /** Whether a failover or a crash would now keep the log up to `version`. */
  isDurable(keys: SessionKeys, version: StreamVersion): Promise<boolean> | true {
    return version === EMPTY_VERSION || this.redis.durability.isDurable(describeAppend(keys, version));
  }

  async restoreFromArchive({ session }: SessionKeys): Promise<void> {
    if (this.archiveRestorer) return this.archiveRestorer.restoreSession(session);
    throw new ArchiveUnavailableError('The session is in the archive, and this process has no `archive` configured.');
  }

  async readEvents(keys: SessionKeys, afterSeq: number, limit: number): Promise<SessionEvent[]> {
    const events: SessionEvent[] = [];
    while (events.length < limit) {
      const lastSeq = afterSeq + events.length;
      const count = Math.min(limit - events.length, READ_PAGE_SIZE);
      const entries = await this.readEntries(keys, lastSeq + 1, count);
      for (const entry of entries) for (const event of entry.events) if (event.seq > lastSeq) events.push(event);
      if (entries.length < count) break;
    }
    return events.slice(0, limit);
  }

  /** The events of the commits in which a message was received, last edited, transcribed and settled, in that order. */
  async readMessageCommits(keys: SessionKeys, messageId: string): Promise<SessionEvent[]> {
    const fields = Object.values(MESSAGE_FIELD_PREFIXES).map((prefix) => prefix + messageId);
    const values = await this.readWithRestore(keys, (client) => client.hmget(keys.meta, ...fields));
    const seqs = values.filter((seq) => seq !== null);
    const entries = await Promise.all(seqs.map((seq) => this.readEntries(keys, Number(seq), 1)));
    return entries.flat().flatMap((entry) => entry.events);
  }

  /** The whole session, up to `version`. */
  async readContents(keys: SessionKeys, version: StreamVersion): Promise<SessionContents> {
    const eventCount = getVersionSeq(version);
    const events = await this.readEvents(keys, 0, eventCount);
    const items = await Promise.all(SESSION_PARTS.map((part) => this.readItems(keys, part)));
    if (events.length < eventCount)
      throw new StorageUnavailableError('The session was erased while it was being read.');
    return { events, items: items.flat() };
  }

  async readAttachment(keys: SessionKeys, id: string): Promise<Buffer | undefined> {
    return (await this.readWithRestore(keys, (client) => client.hgetBuffer(keys.files, id))) ?? undefined;
  }

  async hasApprovalRequest(keys: SessionKeys, callId: string): Promise<boolean> {
    return (await this.readWithRestore(keys, (client) => client.hexists(keys.meta, getApprovalField(callId)))) === 1;
  }

  private async readConflict(keys: SessionKeys, details: ConflictDetails): Promise<AppendResult> {
    const [isKnown, state, firstPage, isSnapshotMissing] = details;
    const entries = firstPage.map(parseStreamEntry);
    for (let hasMore = entries.length === CONFLICT_PAGE_SIZE; hasMore;) {
      // Pages overlap by one entry, which detects a log that was replaced between two reads.
      const { version } = entries.at(-1)!;
      const page = await this.readEntries(keys, getVersionSeq(version), CONFLICT_PAGE_SIZE);
      if (page[0]?.version !== version) break;
      entries.push(...page.slice(1));
      hasMore = page.length === CONFLICT_PAGE_SIZE;
    }
    return {
      outcome: 'conflict',
      hasDiverged: !isKnown,
      snapshot: state
        ? {
            version: entries.shift()!.version,
            state: { ...INITIAL_STATE, ...(JSON.parse(state.toString()) as SessionState) },
          }
        : undefined,
      entries,
      isSnapshotMissing: !!isSnapshotMissing,
    };
  }

  private async readItems(keys: SessionKeys, part: SessionPart): Promise<SessionItem[]> {
    const key = keys[part];
    const fields = await this.readWithRestore(keys, async (client) =>
      Object.entries(await (PART_TYPES[part] === 'hash' ? client.hgetallBuffer(key) : client.lrangeBuffer(key, 0, -1))),
    );
    return fields.map(([name, bytes]) => ({ part, name, bytes }));
  }

  private async readEntries(keys: SessionKeys, fromSeq: number, count: number): Promise<StreamEntry[]> {
    const entries = await this.readWithRestore(keys, (client) =>
      client.xrangeBuffer(keys.log, `${fromSeq}-0`, '+', 'COUNT', count),
    );
    return (entries as RawStreamEntry[]).map(parseStreamEntry);
  }

  /** An empty reply may mean that the session was archived at the time of the read. */
  private async readWithRestore<Reply>(
    keys: SessionKeys,
    read: (client: RedisClient) => Promise<Reply>,
  ): Promise<Reply> {
    const { commands } = this.redis;
    const reply = await read(commands);
    if ([reply].flat().some(Boolean)) return reply;

    const [archiveFile, restoredFrom] = await commands.hmget(keys.meta, 'archived', 'restoredFrom');
    if (archiveFile) await this.restoreFromArchive(keys);
    return archiveFile || restoredFrom ? read(commands) : reply;
  }
}
