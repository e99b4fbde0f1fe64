import { Global, Module, type DynamicModule } from '@nestjs/common';
import type { Config } from '#libs/config';
import { ArchiveRestorer } from '#libs/event-store';
import { RetentionRepository } from '../retention.repository.js';
import { ArchiveRestorerService } from './archive-restorer.service.js';
import { ArchiveService } from './archive.service.js';
import { BlobStore } from './blob-store.js';

async function openBlobStore({ archive }: Config): Promise<BlobStore> {
  const { s3, directory } = archive!;
  if (s3) return new (await import('./s3-blob-store.js')).S3BlobStore(s3);
  return (await import('./directory-blob-store.js')).DirectoryBlobStore.openDirectory(directory!);
}

/** For every role where `archive` is configured, because any process may access an archived session. */
@Global()
@Module({
  providers: [{ provide: ArchiveRestorer, useClass: ArchiveRestorerService }, RetentionRepository, ArchiveService],
  exports: [ArchiveRestorer, ArchiveService],
})
export class ArchiveModule {
  /** Rejects for an unusable store here, before any agent starts a process. */
  static async forRoot(config: Config): Promise<DynamicModule> {
    return { module: ArchiveModule, providers: [{ provide: BlobStore, useValue: await openBlobStore(config) }] };
  }
}
