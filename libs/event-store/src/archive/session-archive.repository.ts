import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { RedisConnections, StorageUnavailableError, throwRequestRefused, type Script } from '#libs/redis';
import {
  evolve,
  INITIAL_STATE,
  STATE_VERSION,
  type SessionEvent,
  type SessionListItem,
  type SessionState,
} from '#libs/session';
import { getMetaFields, serializeListItem } from '../commands/commit-projections.js';
import {
  getPrivateKeys,
  getSessionDigest,
  getSessionKeys,
  PART_TYPES,
  SESSION_PARTS,
  type SessionKeys,
} from '../keys.js';
import { compressEntry } from '../entry-compression.js';
import { getFullIndexUpdate } from '../session-list/index-update.js';
import { createVersion, getVersionSeq, type StreamVersion } from '../stream-entry.js';
import { describeAppend, describeErasure } from '../writes.js';
import { splitIntoPieces, type RestoreWrite } from './restore-pieces.js';
import type { SessionContents } from './session-contents.js';

type RestoreOutcome = 'staged' | 'stored' | 'superseded' | 'expired';

export interface SessionLocation {
  version: StreamVersion;
  /** Present while the session is archived. */
  archiveFile?: string;
  /** The archive file that the session was last restored from. */
  restoredFrom?: string;
  /** In microseconds, by Redis's clock. */
  restoredAt: number;
  listItem: Partial<SessionListItem>;
}

/** Moves whole sessions into and out of Redis. Each move takes effect in one script, which checks what it replaces. */
@Injectable()
export class SessionArchiveRepository {
  private readonly archiveScript: Script<0 | 1>;
  private readonly restoreScript: Script<RestoreOutcome>;
  private readonly eraseScript: Script<0 | 1>;

  constructor(private readonly redis: RedisConnections) {
    this.archiveScript = redis.defineScript(new URL('../scripts/archiveSession.lua', import.meta.url));
    this.restoreScript = redis.defineScript(new URL('../scripts/restoreSession.lua', import.meta.url));
    this.eraseScript = redis.defineScript(new URL('../scripts/eraseSession.lua', import.meta.url));
  }

  /** Resolves to `undefined` if there is no such session. It does not restore an archived one. */
  async locateSession(key: string): Promise<SessionLocation | undefined> {
    const fields = await this.redis.runWithTimeout(() =>
      this.redis.commands.hmget(getSessionKeys(key).meta, 'head', 'archived', 'restoredFrom', 'restoredAt', 'brief'),
    );
    const [version, archiveFile, restoredFrom, restoredAt = 0, listItemJson = '{}'] = fields.map(
      (value) => value ?? undefined,
    );
    const listItem = JSON.parse(listItemJson) as Partial<SessionListItem>;
    return version ? { version, archiveFile, restoredFrom, restoredAt: Number(restoredAt), listItem } : undefined;
  }

  /** Resolves to false if the log is no longer at `version`. */
  async archiveSession(key: string, version: StreamVersion, archiveFile: string): Promise<boolean> {
    return (await this.archiveScript(getMovedKeys(getSessionKeys(key)), [key, version, archiveFile])) === 1;
  }

  /** The session keeps its version, so that every process's cache of it stays valid. */
  async restoreSession(key: string, contents: SessionContents, location: SessionLocation): Promise<void> {
    const { version, archiveFile } = location;
    if (contents.events.length !== getVersionSeq(version)) {
      throw new Error(
        `Archive file "${archiveFile}" has ${contents.events.length} events; ` +
          `version ${version} of session "${key}" requires ${getVersionSeq(version)}.`,
      );
    }
    await this.writeSession(getSessionKeys(key), contents, version, archiveFile);
  }

  /** Resolves to false if the key is in use. */
  async createSession(key: string, contents: SessionContents): Promise<boolean> {
    const keys = getSessionKeys(key);
    const version = createVersion(contents.events.length);
    const isCreated = await this.writeSession(keys, contents, version).catch(throwRequestRefused);
    if (isCreated) await this.redis.waitUntilDurable(describeAppend(keys, version));
    return isCreated;
  }

  /**
   * Resolves to true once no failover or crash can bring the session back, or to false if the log is no longer at
   * `version`. `files` are discarded with the session's own archive file.
   */
  async eraseSession(key: string, version: StreamVersion, files: string[] = []): Promise<boolean> {
    const keys = getSessionKeys(key);
    const { discardedFilesKey, activityKey, archivedKey, deadlinesKey, undeliveredKey, delayedKey } = keys.shard;
    const indexKeys = [activityKey, archivedKey, deadlinesKey, undeliveredKey, delayedKey];
    const partKeys = [
      ...getPartKeys(keys),
      ...Object.values(getPrivateKeys(keys)).flat(),
      keys.shard.linesPrefix + key,
      keys.shard.feedEventsPrefix + getSessionDigest(key),
    ];
    const markerKey = keys.shard.erasurePrefix + randomUUID();
    const scriptKeys = [keys.log, keys.meta, discardedFilesKey, markerKey, ...partKeys, ...indexKeys];
    const scriptArguments = [key, version, partKeys.length, JSON.stringify(getFullIndexUpdate(keys)), ...files];
    if (!(await this.redis.runWithTimeout(() => this.eraseScript(scriptKeys, scriptArguments)))) return false;
    await this.redis.waitUntilDurable(describeErasure(keys, markerKey));
    // If this fails, the marker expires.
    this.redis.commands.unlink(markerKey).catch(() => {});
    return true;
  }

  private async writeSession(
    keys: SessionKeys,
    contents: SessionContents,
    version: StreamVersion,
    archiveFile = '',
  ): Promise<boolean> {
    const { activityKey, archivedKey, stagingPrefix } = keys.shard;
    // Unique to this attempt, so that concurrent restores of a session do not mix their pieces.
    const progressKey = stagingPrefix + randomUUID();
    const targetKeys = [keys.meta, keys.log, ...getPartKeys(keys)];
    const getStagingKey = (key: string): string => `${progressKey}:${targetKeys.indexOf(key)}`;
    const scriptKeys = [
      activityKey,
      archivedKey,
      progressKey,
      ...targetKeys.flatMap((key) => [key, getStagingKey(key)]),
    ];
    const state = contents.events.reduce(evolve, INITIAL_STATE);
    const indexUpdate = JSON.stringify(getFullIndexUpdate(keys, state));
    const pieces = splitIntoPieces(
      createWrites(
        keys,
        contents,
        state,
        version,
        this.redis.compressesEntries,
        (key) => scriptKeys.indexOf(getStagingKey(key)) + 1,
      ),
    );

    let outcome: RestoreOutcome = 'staged';
    try {
      for (let index = 0; outcome === 'staged'; index++) {
        const header = [keys.session, version, archiveFile, index + 1, pieces.length, indexUpdate];
        outcome = await this.restoreScript(scriptKeys, [...header, ...pieces[index]!]);
      }
    } finally {
      // If this fails too, the keys expire.
      if (outcome !== 'stored')
        await this.redis.commands.unlink(progressKey, ...targetKeys.map(getStagingKey)).catch(() => {});
    }
    if (outcome === 'expired')
      throw new StorageUnavailableError('Redis lost a part of the session while it was being written.');
    return outcome === 'stored';
  }
}

function createWrites(
  keys: SessionKeys,
  { events, items }: SessionContents,
  state: SessionState,
  version: StreamVersion,
  compressesEntries: boolean,
  getKeyIndex: (key: string) => number,
): RestoreWrite[] {
  const writes: RestoreWrite[] = [];
  const addWrite = (type: string, key: string, name: string, value: string | Buffer): void => {
    writes.push([type, getKeyIndex(key), name, value]);
  };

  for (const entry of groupIntoEntries(events)) {
    const { seq } = entry.at(-1)!;
    const json = JSON.stringify(entry);
    addWrite(
      'stream',
      keys.log,
      seq === events.length ? version : createVersion(seq),
      compressesEntries ? compressEntry(json) : json,
    );
  }
  const metaFields = getMetaFields(version, events, INITIAL_STATE, state);
  metaFields.push('brief', serializeListItem(state));
  metaFields.push('snapshotVersion', `${STATE_VERSION}`, 'snapshotId', version, 'snapshotState', JSON.stringify(state));
  for (let index = 0; index < metaFields.length; index += 2) {
    addWrite('hash', keys.meta, metaFields[index]!, metaFields[index + 1]!);
  }
  for (const { part, name, bytes } of items) addWrite(PART_TYPES[part], keys[part], name, bytes);
  return writes;
}

const getPartKeys = (keys: SessionKeys): string[] => SESSION_PARTS.map((part) => keys[part]);

function getMovedKeys(keys: SessionKeys): string[] {
  const { activityKey, archivedKey, discardedFilesKey } = keys.shard;
  return [keys.log, keys.meta, activityKey, archivedKey, discardedFilesKey, ...getPartKeys(keys)];
}

/** A commit's events share their timestamp, so a reply stays in one entry with the messages that it settles. */
function groupIntoEntries(events: SessionEvent[]): SessionEvent[][] {
  const entries: SessionEvent[][] = [];
  for (const event of events) {
    const entry = entries.at(-1);
    if (entry?.[0]!.at === event.at) entry.push(event);
    else entries.push([event]);
  }
  return entries;
}
