import type { HistoryEntry } from '#libs/session';
import { FileLoader, type FileSource } from '../../file-loader.js';

/** The history of a run's requests, with its attachments loaded. */
export class HistoryWithFiles {
  private readonly fileLoader: FileLoader;
  private readonly imageEntries = new WeakMap<HistoryEntry, HistoryEntry>();
  private entries: HistoryEntry[] = [];

  constructor(source: FileSource) {
    this.fileLoader = new FileLoader(source);
  }

  /** Appends to the previous result where it can, so that a model client does not serialize the files again. */
  async loadEntries(history: readonly HistoryEntry[]): Promise<readonly HistoryEntry[]> {
    const entries = this.moveToolImages(await this.fileLoader.loadAttachments(history));
    if (this.entries.some((entry, index) => entry !== entries[index])) this.entries = [];
    for (const entry of entries.slice(this.entries.length)) this.entries.push(entry);
    return this.entries;
  }

  /** Most providers take no image in a tool message, so a user message with them follows each batch's results. */
  private moveToolImages(history: readonly HistoryEntry[]): HistoryEntry[] {
    const batchImages: HistoryEntry[] = [];
    return history.flatMap((entry, index) => {
      if (entry.role !== 'tool') return entry;
      const { files, name } = entry;
      if (files) {
        const text = `[Images from a result of ${name}. No user wrote this.]`;
        batchImages.push(this.imageEntries.getOrInsert(entry, { role: 'user', text, files }));
      }
      return history[index + 1]?.role === 'tool' ? entry : [entry, ...batchImages.splice(0)];
    });
  }
}
