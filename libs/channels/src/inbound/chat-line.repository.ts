import { Injectable } from '@nestjs/common';
import { getSessionKeys } from '#libs/event-store';
import { RedisConnections, type Script } from '#libs/redis';
import type { Quote } from '#libs/session';

const LINE_TTL_MS = 86_400_000;

/** A change to a chat's lines. A deletion has no `line`. */
export interface LineRecord {
  type: 'message' | 'edit' | 'delete';
  chatKey: string;
  id: string;
  line?: Quote;
}

/** In the session's shard, where its erasure deletes the key. */
const getLinesKey = (sessionKey: string): string => getSessionKeys(sessionKey).shard.linesPrefix + sessionKey;

/** Stores, for each session, the recent lines of its groups that were not for the bot. */
@Injectable()
export class ChatLineRepository {
  private readonly appendScript: Script<null>;

  constructor(private readonly redis: RedisConnections) {
    this.appendScript = redis.defineScript(new URL('../scripts/appendChatLine.lua', import.meta.url));
  }

  async appendRecord(sessionKey: string, record: LineRecord, maxRecords: number): Promise<void> {
    const isNewLine = Number(record.type === 'message');
    const scriptArguments = [
      `${record.chatKey}:${record.id}`,
      JSON.stringify(record),
      isNewLine,
      maxRecords,
      LINE_TTL_MS,
      getOldestId(),
    ];
    await this.redis.runWithTimeout(() => this.appendScript([getLinesKey(sessionKey)], scriptArguments));
  }

  /** The chat's lines by id, oldest first. A deleted line keeps its position, because a cursor may name it. */
  async readLines(sessionKey: string, chatKey: string): Promise<Map<string, Quote | undefined>> {
    const { redis } = this;
    const entries = await redis.runWithTimeout(() =>
      redis.commands.xrange(getLinesKey(sessionKey), getOldestId(), '+'),
    );
    const records = entries.map(([, [, json]]) => JSON.parse(json!) as LineRecord);
    const lines = new Map<string, Quote | undefined>();
    for (const { type, id, line } of records.filter((record) => record.chatKey === chatKey)) {
      // A platform may deliver a message again, and may change one that is not kept.
      if (type === 'message' ? !lines.has(id) : lines.get(id)) lines.set(id, line);
    }
    return lines;
  }
}

const getOldestId = (): string => String(Date.now() - LINE_TTL_MS);
