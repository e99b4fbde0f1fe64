import type { SessionContents } from './session-contents.js';

/** Restores an archived session to Redis on its next read or write. Provided only where `archive` is configured. */
export abstract class ArchiveRestorer {
  abstract restoreSession(key: string): Promise<void>;
  abstract readArchiveFile(file: string): Promise<SessionContents>;
}
