import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Optional, type OnModuleDestroy } from '@nestjs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { RedisConnections, StorageUnavailableError, type Script } from '#libs/redis';
import { evolve, INITIAL_STATE, type SessionState } from '#libs/session';
import { ArchiveRestorer } from '../archive/archive-restorer.js';
import { SessionArchiveRepository } from '../archive/session-archive.repository.js';
import { serializeListItem } from '../commands/commit-projections.js';
import { EventStore } from '../event-store.service.js';
import { getSessionKeys, SHARDS, type Shard } from '../keys.js';
import { getFullIndexUpdate, getSenderFields } from './index-update.js';

const CONCURRENCY = 32;
/** A request waits this long from the start of a pass, so that a small deployment's first lists are complete. */
const MAX_WAIT_MS = 2000;
/** Between passes, because a session that cannot be read stays unindexed. */
const PASS_INTERVAL_MS = 10_000;
const FAILURE_MESSAGE = 'Could not index a session that an earlier version stored';

type UnindexedSessions = [sessionKeys: string[], archivedKeys: string[]];

/** Indexes the sessions that an earlier version has written. It runs only when a list is requested. */
@Injectable()
export class SessionReindexer implements OnModuleDestroy {
  private readonly findScript: Script<UnindexedSessions | null>;
  private readonly reindexScript: Script<0 | 1>;
  /** Present during a pass. */
  private passWait?: Promise<unknown>;
  private nextPassAt = 0;
  private isStopped = false;

  constructor(
    private readonly redis: RedisConnections,
    private readonly eventStore: EventStore,
    private readonly archiveRepository: SessionArchiveRepository,
    @Optional() private readonly archiveRestorer?: ArchiveRestorer,
  ) {
    this.findScript = redis.defineScript(new URL('../scripts/findUnindexedSessions.lua', import.meta.url));
    this.reindexScript = redis.defineScript(new URL('../scripts/reindexSession.lua', import.meta.url));
  }

  onModuleDestroy(): void {
    this.isStopped = true;
  }

  /** Starts a pass if one is needed. Resolves to false while a session is unindexed, also after a pass that failed. */
  async ensureIndexed(): Promise<boolean> {
    if (!this.passWait && (await this.isIndexComplete())) return true;
    if (performance.now() >= this.nextPassAt)
      this.passWait ??= Promise.race([this.runPass(), sleep(MAX_WAIT_MS, undefined, { ref: false })]);
    if (!this.passWait) return false;
    await this.passWait;
    return this.isIndexComplete();
  }

  /** Derives a session's list item and index entries from its log. Resolves to false after an error, which it logs. */
  async reindexSession(key: string): Promise<boolean> {
    const keys = getSessionKeys(key);
    const { activityKey, archivedKey, migrationGuardKey } = keys.shard;
    const scriptKeys = [keys.meta, activityKey, archivedKey, migrationGuardKey];
    try {
      // A commit in between leaves the session for the next pass.
      const { version = '', state } = await this.loadSession(key);
      const fields = state ? ['brief', serializeListItem(state), ...getSenderFields(state)] : [];
      const update = JSON.stringify(getFullIndexUpdate(keys, state));
      await this.redis.runWithTimeout(() => this.reindexScript(scriptKeys, [key, version, update, ...fields]));
      return true;
    } catch (error) {
      warnThrottled({ session: key, err: error }, FAILURE_MESSAGE);
      return false;
    }
  }

  private async isIndexComplete(): Promise<boolean> {
    const replies = await Promise.all(SHARDS.map((shard) => this.findUnindexedSessions(shard, true)));
    return !replies.some(Boolean);
  }

  /** Archived sessions come last, because each costs a download. */
  private async runPass(): Promise<void> {
    try {
      const archivedKeys: string[][] = [];
      for (const shard of SHARDS) {
        const [sessionKeys, archived] = (await this.findUnindexedSessions(shard, false)) ?? [[], []];
        archivedKeys.push(archived);
        await this.reindexSessions(sessionKeys);
      }
      for (const keys of archivedKeys) await this.reindexSessions(keys);
    } catch (error) {
      if (!this.isStopped) warnThrottled({ err: error }, FAILURE_MESSAGE);
    }
    this.passWait = undefined;
    this.nextPassAt = performance.now() + PASS_INTERVAL_MS;
  }

  /** It stops at a page that fails entirely, because Redis or the archive is then unavailable. */
  private async reindexSessions(keys: string[]): Promise<void> {
    for (let index = 0; index < keys.length && !this.isStopped; index += CONCURRENCY) {
      const page = keys.slice(index, index + CONCURRENCY);
      if (!(await Promise.all(page.map((key) => this.reindexSession(key)))).includes(true)) return;
    }
  }

  private findUnindexedSessions(shard: Shard, isCheckOnly: boolean): Promise<UnindexedSessions | null> {
    const keys = [shard.directoryKey, shard.activityKey, shard.archivedKey];
    return this.redis.runWithTimeout(() => this.findScript(keys, [Number(isCheckOnly)]));
  }

  /** An archived session stays in the archive. */
  private async loadSession(key: string): Promise<{ version?: string; state?: SessionState }> {
    const location = await this.archiveRepository.locateSession(key);
    if (!location) return {};
    if (location.archiveFile) {
      if (!this.archiveRestorer) throw new StorageUnavailableError('This process has no `archive` configured.');
      const { events } = await this.archiveRestorer.readArchiveFile(location.archiveFile);
      return { version: location.version, state: events.reduce(evolve, INITIAL_STATE) };
    }
    const session = this.eventStore.getSession(key);
    await session.refreshStateWithTimeout();
    return { version: session.version, state: session.state };
  }
}
