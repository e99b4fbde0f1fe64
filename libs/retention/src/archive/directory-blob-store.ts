import { constants } from 'node:fs';
import { access, mkdir, open, readdir, readFile, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { StartError } from '#libs/common';
import type { BlobStore } from './blob-store.js';

/** A directory that all processes share. */
export class DirectoryBlobStore implements BlobStore {
  private constructor(private readonly rootDirectory: string) {}

  static async openDirectory(rootDirectory: string): Promise<DirectoryBlobStore> {
    try {
      await mkdir(rootDirectory, { recursive: true, mode: 0o700 });
      await access(rootDirectory, constants.R_OK | constants.W_OK);
    } catch (error) {
      throw new StartError(`Cannot use archive.directory: ${(error as Error).message}`);
    }
    return new DirectoryBlobStore(rootDirectory);
  }

  async putFile(file: string, bytes: Buffer): Promise<void> {
    const path = join(this.rootDirectory, file);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFileDurably(path, bytes);
    // A new directory entry is durable only once its directory is synced.
    await syncDirectory(dirname(path));
    await syncDirectory(this.rootDirectory);
  }

  getFile(file: string): Promise<Buffer> {
    return readFile(join(this.rootDirectory, file));
  }

  deleteFile(file: string): Promise<void> {
    return rm(join(this.rootDirectory, file), { force: true });
  }

  async listFiles(prefix: string): Promise<string[]> {
    const names = await readdir(join(this.rootDirectory, dirname(prefix))).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return [];
      throw error;
    });
    return names.filter((name) => name.startsWith(basename(prefix))).map((name) => `${dirname(prefix)}/${name}`);
  }
}

async function writeFileDurably(path: string, bytes: Buffer): Promise<void> {
  await using handle = await open(path, 'wx', 0o600);
  await handle.writeFile(bytes);
  await handle.sync();
}

async function syncDirectory(path: string): Promise<void> {
  await using handle = await open(path, 'r');
  await handle.sync();
}
