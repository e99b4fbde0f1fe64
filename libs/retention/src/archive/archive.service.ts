import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Injectable } from '@nestjs/common';
import { EventStoreRepository, getSessionKeys, SessionArchiveRepository, type Shard } from '#libs/event-store';
import { RetentionRepository } from '../retention.repository.js';
import { MAX_SESSION_FILE_BYTES, serializeSessionFile } from '../session-file.js';
import { BlobStore, createFileName, getFilePrefix, getOwnFilePrefix } from './blob-store.js';
import { throwArchiveUnavailable } from './errors.js';

const compress = promisify(gzip);
/** More failures than this indicate an outage, in which each further attempt could take until its timeout. */
const MAX_DELETE_FAILURES = 3;

/**
 * Moves sessions from Redis to the blob store. A file is durable before its session is deleted from Redis,
 * and is deleted only once a newer file or an erasure has replaced it.
 */
@Injectable()
export class ArchiveService {
  constructor(
    private readonly blobStore: BlobStore,
    private readonly eventRepository: EventStoreRepository,
    private readonly archiveRepository: SessionArchiveRepository,
    private readonly retentionRepository: RetentionRepository,
  ) {}

  /** Has no effect if the log moves past `version` meanwhile. */
  async archiveSession(key: string, version: string): Promise<void> {
    const lines = [...serializeSessionFile(key, await this.eventRepository.readContents(getSessionKeys(key), version))];
    const bytes = Buffer.concat(lines.map((line) => Buffer.from(line)));
    if (bytes.length > MAX_SESSION_FILE_BYTES) {
      throw new Error(`Session "${key}" has ${bytes.length} bytes; the limit is ${MAX_SESSION_FILE_BYTES}.`);
    }
    const file = createFileName(key, await this.retentionRepository.getDeploymentId());
    await this.blobStore.putFile(file, await compress(bytes));
    await this.archiveRepository.archiveSession(key, version, file);
  }

  /** Includes files that a crash left unrecorded in Redis, and other deployments' files. */
  listFiles(key: string): Promise<string[]> {
    return this.blobStore.listFiles(getFilePrefix(key)).catch(throwArchiveUnavailable);
  }

  /** Those of `files` that have this deployment's id in their names. */
  async filterOwnFiles(key: string, files: string[]): Promise<string[]> {
    if (files.length === 0) return [];
    const prefix = getOwnFilePrefix(key, await this.retentionRepository.getDeploymentId());
    return files.filter((file) => file.startsWith(prefix));
  }

  /** Deletes those of `files` that are discarded, and resolves to their number. */
  async deleteDiscardedFiles(shard: Shard, files: string[]): Promise<number> {
    const discardedFiles = await this.retentionRepository.filterDiscardedFiles(shard, files);
    await this.deleteFiles(shard, discardedFiles);
    return discardedFiles.length;
  }

  /** A file that cannot be deleted does not keep the others. */
  async deleteFiles(shard: Shard, files: string[]): Promise<void> {
    const errors: unknown[] = [];
    for (const file of files) {
      try {
        await this.blobStore.deleteFile(file);
        await this.retentionRepository.removeDiscardedFile(shard, file);
      } catch (error) {
        if (errors.push(error) === MAX_DELETE_FAILURES) break;
      }
    }
    if (errors.length > 0) throwArchiveUnavailable(errors[0]);
  }
}
