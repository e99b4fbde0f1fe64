import { Injectable, Optional, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { runPeriodically } from '#libs/common';
import { logger } from '#libs/common/logger';
import { Config } from '#libs/config';
import { EventStore, SessionArchiveRepository, SHARDS, type Shard } from '#libs/event-store';
import { hasOpenWork } from '#libs/session';
import { QueueRegistry } from '#libs/session-queue';
import { ArchiveService } from './archive/archive.service.js';
import { RetentionRepository, type IdleRange } from './retention.repository.js';
import { SessionEraser } from './session-eraser.js';

const MAX_INTERVAL_MS = 60_000;
/** The sessions of a page are processed concurrently. */
const PAGE_SIZE = 16;
const FAILURE_MESSAGE = 'Could not archive or expire idle sessions';

/** Archives and expires idle sessions. A lock per shard avoids duplicate work; correctness does not depend on it. */
@Injectable()
export class RetentionScheduler implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly shutdownController = new AbortController();
  /** True at first, because a worker may have crashed between an expiry and the removal of its jobs. */
  private mayHaveOrphanedJobs = true;
  /** Where each rule continues in an index, after a page that failed. */
  private readonly cursors = new Map<string, string>();

  constructor(
    private readonly config: Config,
    private readonly eventStore: EventStore,
    private readonly retentionRepository: RetentionRepository,
    private readonly archiveRepository: SessionArchiveRepository,
    private readonly eraser: SessionEraser,
    private readonly queues: QueueRegistry,
    @Optional() private readonly archive?: ArchiveService,
  ) {}

  onApplicationBootstrap(): void {
    const idleTimesMs = [this.config.archive, this.config.expiry].flatMap((rule) => rule?.afterIdleMs ?? []);
    if (idleTimesMs.length === 0) return;
    const intervalMs = Math.min(MAX_INTERVAL_MS, Math.ceil(Math.min(...idleTimesMs) / 2));
    void runPeriodically(intervalMs, this.shutdownController.signal, () => this.processShards(intervalMs));
  }

  onModuleDestroy(): void {
    this.shutdownController.abort();
  }

  private get isStopped(): boolean {
    return this.shutdownController.signal.aborted;
  }

  private async processShards(lockTtlMs: number): Promise<void> {
    for (const shard of SHARDS) {
      if (this.isStopped) return;
      try {
        if (await this.retentionRepository.tryLockShard(shard, lockTtlMs)) await this.processShard(shard);
      } catch (error) {
        logger.warn({ cause: (error as Error).message }, FAILURE_MESSAGE);
      }
    }
    if (this.config.expiry && this.mayHaveOrphanedJobs) await this.removeOrphanedJobs();
  }

  /** It reads every retained job, so it runs once for all the sessions that a pass has expired. */
  private async removeOrphanedJobs(): Promise<void> {
    try {
      await this.queues.removeSessionJobs(async (key) => !(await this.archiveRepository.locateSession(key)));
      this.mayHaveOrphanedJobs = false;
    } catch (error) {
      logger.warn({ cause: (error as Error).message }, FAILURE_MESSAGE);
    }
  }

  private async processShard(shard: Shard): Promise<void> {
    const { archive, expiry } = this.config;
    const nowMicros = await this.retentionRepository.getTimeMicros();

    // It logs its failure, and the files stay listed for the next pass.
    await this.archive?.deleteFiles(shard, await this.retentionRepository.listDiscardedFiles(shard)).catch(() => {});
    if (expiry) {
      for (const indexKey of [shard.archivedKey, shard.activityKey]) {
        const range = { indexKey, cutoffMicros: nowMicros - expiry.afterIdleMs * 1000 };
        await this.processIdleSessions('expiry', range, (key) => this.expireSession(key, range));
      }
    }
    if (archive) {
      const range = { indexKey: shard.activityKey, cutoffMicros: nowMicros - archive.afterIdleMs * 1000 };
      await this.processIdleSessions('archive', range, (key) => this.archiveSession(key, range));
    }
  }

  /** One session's failure blocks no other. If a whole page fails, the next pass continues after it. */
  private async processIdleSessions(
    rule: 'archive' | 'expiry',
    range: IdleRange,
    processSession: (key: string) => Promise<void>,
  ): Promise<void> {
    if (this.isStopped) return;
    const cursorKey = `${rule} ${range.indexKey}`;
    const cursor = this.cursors.get(cursorKey);
    this.cursors.delete(cursorKey);
    for await (const { keys, nextCursor } of this.retentionRepository.listIdleSessions(range, PAGE_SIZE, cursor)) {
      const results = await Promise.allSettled(keys.map(processSession));
      const failures = results.flatMap((result, index) =>
        result.status === 'rejected' ? { session: keys[index], cause: (result.reason as Error).message } : [],
      );
      if (failures.length > 0) logger.warn({ ...failures[0], sessions: failures.length }, FAILURE_MESSAGE);
      if (failures.length === PAGE_SIZE) return void this.cursors.set(cursorKey, nextCursor);
      if (this.isStopped) return;
    }
  }

  // Both methods read the version before they check the index again, so that new activity fails one of the two checks.

  private async expireSession(key: string, range: IdleRange): Promise<void> {
    const location = await this.archiveRepository.locateSession(key);
    if (location?.listItem.nextScheduledAt) return;
    const version = location?.archiveFile ? location.version : await this.getVersionIfIdle(key);
    if (!version || !(await this.retentionRepository.isSessionIdle(key, range))) return;
    this.mayHaveOrphanedJobs = true;
    await this.eraser.eraseSession(key, [version]);
  }

  private async archiveSession(key: string, range: IdleRange): Promise<void> {
    const location = await this.archiveRepository.locateSession(key);
    if (!location || location.archiveFile || location.restoredAt > range.cutoffMicros) return;
    const version = await this.getVersionIfIdle(key);
    if (version && (await this.retentionRepository.isSessionIdle(key, range)))
      await this.archive!.archiveSession(key, version);
  }

  private async getVersionIfIdle(key: string): Promise<string | undefined> {
    const session = this.eventStore.getSession(key);
    await session.refreshStateWithTimeout();
    return hasOpenWork(session.state) ? undefined : session.version;
  }
}
