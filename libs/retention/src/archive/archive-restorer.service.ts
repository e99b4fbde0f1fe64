import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { Injectable } from '@nestjs/common';
import { SessionArchiveRepository, type ArchiveRestorer, type SessionContents } from '#libs/event-store';
import { parseSessionFile } from '../session-file.js';
import { BlobStore } from './blob-store.js';
import { throwArchiveUnavailable } from './errors.js';

const decompress = promisify(gunzip);

/** Restores archived sessions to Redis. Concurrent requests for one session share a download. */
@Injectable()
export class ArchiveRestorerService implements ArchiveRestorer {
  private readonly pendingRestores = new Map<string, Promise<void>>();

  constructor(
    private readonly blobStore: BlobStore,
    private readonly repository: SessionArchiveRepository,
  ) {}

  restoreSession(key: string): Promise<void> {
    return this.pendingRestores.getOrInsertComputed(key, () =>
      this.downloadSession(key).finally(() => this.pendingRestores.delete(key)),
    );
  }

  async readArchiveFile(file: string): Promise<SessionContents> {
    return parseSessionFile(await decompress(await this.blobStore.getFile(file)));
  }

  private async downloadSession(key: string): Promise<void> {
    const location = await this.repository.locateSession(key);
    const file = location?.archiveFile;
    if (!file) return;
    try {
      await this.repository.restoreSession(key, await this.readArchiveFile(file), location);
    } catch (error) {
      // Another process may have restored or erased the session, and then the file is no longer needed.
      if ((await this.repository.locateSession(key))?.archiveFile === file) throwArchiveUnavailable(error, key);
    }
  }
}
