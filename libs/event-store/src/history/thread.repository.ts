import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { RedisConnections, type Script } from '#libs/redis';
import { FencedError, type Rewind, type SavedThread, type ThreadVersion } from '#libs/session';
import type { SessionKeys } from '../keys.js';

export interface ThreadScope {
  keys: SessionKeys;
  owner: string;
  historyStartSeq: number;
  rewinds?: readonly Rewind[];
  /** The `seq` of the run's `run.started`. */
  runSeq: number;
}

// A stored part is its id, a newline, and its text.
const getPartId = (storedPart: string): string => storedPart.slice(0, storedPart.indexOf('\n'));
const getPartText = (storedPart: string): string => storedPart.slice(storedPart.indexOf('\n') + 1);

/**
 * Whether a part belongs to the current history. A run that `/new` or a rewind has aborted may still write one.
 * An id has the history's start, the run's start and the log's end at the time. 0.1.0 recorded only the first.
 */
function isCurrentPart(storedPart: string, { historyStartSeq, rewinds = [] }: ThreadScope): boolean {
  const [startSeq, runSeq = 0, writeSeq = Infinity] = getPartId(storedPart).split(':').slice(0, -1).map(Number);
  const isReplacedBy = ({ fromSeq, toSeq }: Rewind): boolean =>
    fromSeq < toSeq && fromSeq <= writeSeq && runSeq < toSeq;
  return startSeq === historyStartSeq && !rewinds.some(isReplacedBy);
}

/** Stores runtimes' threads. See `ThreadStore`. */
@Injectable()
export class ThreadRepository {
  private readonly appendScript: Script<0 | 1>;

  constructor(private readonly redis: RedisConnections) {
    this.appendScript = redis.defineScript(new URL('../scripts/appendThreadPart.lua', import.meta.url));
  }

  async readParts(scope: ThreadScope, knownVersion?: ThreadVersion): Promise<SavedThread> {
    const startIndex = knownVersion ? knownVersion.partCount - 1 : 0;
    const reply = await this.redis.commands.lrange(scope.keys.thread, startIndex, -1);
    const endIndex = reply.findIndex((part) => !isCurrentPart(part, scope));
    const storedParts = endIndex < 0 ? reply : reply.slice(0, endIndex);
    if (knownVersion && getPartId(storedParts[0] ?? '') !== knownVersion.lastPartId) return this.readParts(scope);

    const lastPart = storedParts.at(-1);
    const partCount = startIndex + storedParts.length;
    return {
      isContinuation: !!knownVersion,
      parts: storedParts.slice(knownVersion ? 1 : 0).map(getPartText),
      version: lastPart === undefined ? undefined : { partCount, lastPartId: getPartId(lastPart) },
    };
  }

  async writePart(
    scope: ThreadScope,
    part: string,
    writeSeq: number,
    afterVersion?: ThreadVersion,
  ): Promise<ThreadVersion> {
    const { keys, owner, historyStartSeq, runSeq } = scope;
    const partIndex = afterVersion?.partCount ?? 0;
    const partId = [historyStartSeq, runSeq, writeSeq, randomUUID()].join(':');
    const isStored = await this.appendScript([keys.meta, keys.thread], [owner, partIndex, `${partId}\n${part}`]);
    if (!isStored) throw new FencedError(`Owner ${owner} no longer holds the run, or the history was cleared.`);
    return { partCount: partIndex + 1, lastPartId: partId };
  }
}
