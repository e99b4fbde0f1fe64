import {
  escapeMessageHeader,
  getEntryAttachments,
  truncateText,
  isReadableMediaType,
  isSentAsFile,
  type Attachment,
  type HistoryEntry,
  type ModelFile,
} from '#libs/session';

/** Within the providers' request size limits after base64 encoding. */
const MAX_REQUEST_BYTES = 20 * 1024 * 1024;
const MAX_REQUEST_FILES = 50;
export const MAX_INLINE_CHARS = 200_000;

export interface FileSource {
  /** The bytes of one of the session's attachments, unless they have been deleted. */
  getAttachment(id: string): Promise<Buffer | undefined>;
}

type FileEntry = HistoryEntry & { role: 'user' | 'tool' };

/** Loads attachments into history entries. It caches them, so use one instance per run. */
export class FileLoader {
  private readonly loadedEntries = new WeakMap<HistoryEntry, HistoryEntry>();
  private readonly omittedEntries = new WeakMap<HistoryEntry, HistoryEntry>();

  constructor(private readonly source: FileSource) {}

  /** Images and PDFs become `files`, and text files are appended to `text`. The request limits drop the oldest. */
  async loadAttachments(history: readonly HistoryEntry[]): Promise<HistoryEntry[]> {
    const entries = [...history];
    let totalBytes = 0;
    let fileCount = 0;
    for (let index = entries.length - 1; index >= 0; index--) {
      const entry = entries[index]!;
      const attachments = getEntryAttachments(entry);
      if (entry.role === 'assistant' || !attachments) continue;
      const isNewest = fileCount === 0;
      for (const { size } of attachments) totalBytes += size;
      fileCount += attachments.length;
      const isWithinLimits = isNewest || (totalBytes <= MAX_REQUEST_BYTES && fileCount <= MAX_REQUEST_FILES);
      entries[index] = isWithinLimits
        ? await this.loadEntry(entry)
        : this.omittedEntries.getOrInsertComputed(entry, () =>
            appendNotes(entry, ['[These files are no longer shown.]']),
          );
    }
    return entries;
  }

  private async loadEntry(entry: FileEntry): Promise<HistoryEntry> {
    const cachedEntry = this.loadedEntries.get(entry);
    if (cachedEntry) return cachedEntry;
    const parts = await Promise.all(getEntryAttachments(entry)!.map((attachment) => this.readAttachment(attachment)));
    const notes = parts.filter((part) => typeof part === 'string');
    const files = parts.filter((part) => typeof part !== 'string');
    const loadedEntry = { ...appendNotes(entry, notes), files: files.length > 0 ? files : undefined };
    this.loadedEntries.set(entry, loadedEntry);
    return loadedEntry;
  }

  private async readAttachment(attachment: Attachment): Promise<ModelFile | string> {
    const { id, name, mediaType } = attachment;
    const title = `The file ${JSON.stringify(name ?? mediaType)}`;
    if (!isReadableMediaType(mediaType)) return `[${title} is of a type you cannot read.]`;
    const bytes = await this.source.getAttachment(id);
    if (!bytes) return `[${title} has been deleted.]`;
    if (isSentAsFile(attachment)) return { name, mediaType, base64: bytes.toString('base64') };

    const text = new TextDecoder().decode(bytes);
    const truncationNote =
      text.length > MAX_INLINE_CHARS ? `, up to character ${MAX_INLINE_CHARS} of ${text.length}` : '';
    return `[${title}${truncationNote}:]\n${truncateText(text, MAX_INLINE_CHARS)}`;
  }
}

function appendNotes(entry: FileEntry, notes: string[]): FileEntry {
  const text = [(entry.role === 'tool' ? entry.result : entry).text, ...notes.map(escapeMessageHeader)].join('\n\n');
  return entry.role === 'tool' ? { ...entry, result: { ...entry.result, text } } : { role: 'user', text };
}
