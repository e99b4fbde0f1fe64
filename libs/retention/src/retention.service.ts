import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Optional } from '@nestjs/common';
import { EMPTY_VERSION, EventStore, EventStoreRepository, SessionArchiveRepository } from '#libs/event-store';
import { StorageUnavailableError } from '#libs/redis';
import { CommandRejectedError, createSessionNotFoundError, getChildKey, parseChildKey } from '#libs/session';
import { QueueRegistry } from '#libs/session-queue';
import { ArchiveService } from './archive/archive.service.js';
import { SessionEraser } from './session-eraser.js';
import { serializeSessionFile } from './session-file.js';

/** A stopped run ends within about a second, unless its worker is dead. */
const RUN_END_TIMEOUT_MS = 2000;
const RUN_END_POLL_INTERVAL_MS = 25;
const MAX_ERASE_ATTEMPTS = 20;

/** Exports, imports and erases whole sessions. */
@Injectable()
export class RetentionService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly eventRepository: EventStoreRepository,
    private readonly archiveRepository: SessionArchiveRepository,
    private readonly eraser: SessionEraser,
    private readonly queues: QueueRegistry,
    @Optional() private readonly archive?: ArchiveService,
  ) {}

  /** Resolves to the lines of the session's file. */
  async exportSession(key: string): Promise<Iterable<string>> {
    const session = this.eventStore.getSession(key);
    await session.refreshStateWithTimeout();
    if (session.state.seq === 0) throw createSessionNotFoundError(key);
    return serializeSessionFile(key, await this.eventRepository.readContents(session.keys, session.version));
  }

  /** Resolves to the `seq` of the new session's last event. */
  async importSession(key: string, file: Uint8Array): Promise<number> {
    const { readImport } = await import('./import/read-import.js');
    const contents = readImport(file, Date.now());
    const isNew =
      !(await this.archiveRepository.locateSession(key)) && (await this.archiveRepository.createSession(key, contents));
    if (!isNew)
      throw new CommandRejectedError(
        'conflict',
        `The session ${JSON.stringify(key)} exists. Erase it, or use another key.`,
      );
    return contents.events.length;
  }

  async eraseSession(key: string): Promise<void> {
    await this.cancelOwnTask(key);
    const erasedKeys = new Set<string>();
    const wasErased = await this.eraseWithChildren(key, erasedKeys);
    await this.queues.removeSessionJobs((jobSessionKey) => erasedKeys.has(jobSessionKey));
    if (!wasErased) throw createSessionNotFoundError(key);
  }

  /** Otherwise the parent of an erased child session would wait for its result for ever. */
  private async cancelOwnTask(key: string): Promise<void> {
    const child = parseChildKey(key);
    if (!child || !(await this.archiveRepository.locateSession(child.parentKey))?.listItem.tasks) return;
    const parent = this.eventStore.getSession(child.parentKey);
    await parent.executeWithTimeout({ type: 'cancelTask', taskId: child.taskId }).catch((error: unknown) => {
      if (!(error instanceof CommandRejectedError && error.code === 'not-found')) throw error;
    });
  }

  /** Children go before their parent, whose log is the only record of them. */
  private async eraseWithChildren(key: string, erasedKeys: Set<string>): Promise<boolean> {
    for (const childKey of await this.listChildKeys(key)) {
      // A tool's child session erases itself when it ends.
      if (await this.archiveRepository.locateSession(childKey)) await this.eraseWithChildren(childKey, erasedKeys);
    }
    const outcome = await this.eraser.eraseSession(key, this.getErasableVersions(key));
    if (outcome === 'conflict')
      throw new CommandRejectedError(
        'conflict',
        `The session changed during each of ${MAX_ERASE_ATTEMPTS} attempts. Stop its senders, then erase it.`,
      );
    erasedKeys.add(key);
    return outcome === 'erased';
  }

  /** It cancels the session's work first, so that no further child starts. */
  private async listChildKeys(key: string): Promise<string[]> {
    if (!(await this.archiveRepository.locateSession(key))?.listItem.hasChildren) return [];
    const session = this.eventStore.getSession(key);
    await session.executeWithTimeout({ type: 'cancelAll' });
    const { events } = await this.eventRepository.readContents(session.keys, session.version);
    return events.flatMap((event) => (event.type === 'task.started' ? getChildKey(key, event.taskId) : []));
  }

  /** Stops the session before each attempt, and yields its version. */
  private async *getErasableVersions(key: string): AsyncGenerator<string> {
    const runEndDeadline = Date.now() + RUN_END_TIMEOUT_MS;
    for (let attempt = 0; attempt < MAX_ERASE_ATTEMPTS; attempt++) {
      const location = await this.archiveRepository.locateSession(key);
      if (!this.archive && (location?.archiveFile ?? location?.restoredFrom))
        throw new StorageUnavailableError(
          'The session has a file in the archive, and this process has no `archive` configured.',
        );
      // Without a location, this may be the retry of an erasure that was not confirmed.
      if (!location) yield EMPTY_VERSION;
      // An archived session is restored only if it has jobs to remove.
      else if (location.archiveFile && !location.listItem.nextScheduledAt) yield location.version;
      else yield await this.stopAndWaitForIdle(key, runEndDeadline);
    }
  }

  /** Stopping ends the run, notifies waiting clients and removes the session's jobs. Resolves to the version. */
  private async stopAndWaitForIdle(key: string, deadline: number): Promise<string> {
    const session = this.eventStore.getSession(key);
    for (;;) {
      await session.executeWithTimeout({ type: 'cancelAll' });
      const { run, waiting } = session.state;
      if ((!run && waiting.length === 0) || Date.now() > deadline) return session.version;
      await sleep(RUN_END_POLL_INTERVAL_MS);
    }
  }
}
