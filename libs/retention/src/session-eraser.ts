import { Injectable, Optional } from '@nestjs/common';
import { EMPTY_VERSION, getSessionKeys, SessionArchiveRepository } from '#libs/event-store';
import { ArchiveService } from './archive/archive.service.js';

export type ErasureOutcome = 'erased' | 'not-found' | 'conflict';

/** Removes a session from Redis and from the archive, for both erasure and expiry. */
@Injectable()
export class SessionEraser {
  constructor(
    private readonly archiveRepository: SessionArchiveRepository,
    @Optional() private readonly archive?: ArchiveService,
  ) {}

  /** Tries each of `expectedVersions` until the log is at one. `EMPTY_VERSION` completes an interrupted erasure. */
  async eraseSession(key: string, expectedVersions: Iterable<string> | AsyncIterable<string>): Promise<ErasureOutcome> {
    // Listed first, so that the files of a later session of the same key are not among them.
    const files = (await this.archive?.listFiles(key)) ?? [];
    const ownFiles = (await this.archive?.filterOwnFiles(key, files)) ?? [];
    for await (const version of expectedVersions) {
      if (!(await this.archiveRepository.eraseSession(key, version, ownFiles))) continue;
      const deletedCount = await this.archive?.deleteDiscardedFiles(getSessionKeys(key).shard, files);
      return version !== EMPTY_VERSION || deletedCount ? 'erased' : 'not-found';
    }
    return 'conflict';
  }
}
