import type { HistoryEntry, SavedThread, ThreadStore, ThreadVersion } from '#libs/session';
import type { Run } from '../../run.js';
import type { ResponseItem } from './generated.js';
import {
  toResponseItems,
  readRollout,
  createUserItem,
  loadAttachments,
  isDeveloperItem,
  type UserEntry,
} from './items.js';
import type { Thread } from './thread.js';

/** Codex rejects a turn whose input is longer than 2 ** 20 characters. */
const MAX_INPUT_CHARS = 1_000_000;

/** What one save adds to the thread in Redis. Every call in it has its output. */
interface ThreadPart {
  items: ResponseItem[];
  /** The number of history entries that the thread contains, up to and including this part. */
  covers: number;
}

/**
 * Synchronizes a session's loaded thread with its copy in Redis. That copy has what the log lacks, such as reasoning
 * and compactions. The log has the entries after the last save, so a crash or an abort loses no message or result.
 */
export class ThreadSynchronizer {
  version?: ThreadVersion;
  /** Whether the loaded thread has a compaction that Redis lacks. */
  hasUnsavedCompaction = false;
  private coveredEntryCount = 0;
  private unsavedItems: ResponseItem[] = [];

  constructor(readonly thread: Thread) {}

  /**
   * Injects the items that the thread lacks, except, if `needsInput`, the trailing user messages, which it returns.
   */
  async injectMissingItems(
    saved: SavedThread,
    history: readonly HistoryEntry[],
    run: Run,
    needsInput: boolean,
  ): Promise<UserEntry[]> {
    const parts = parseParts(saved);
    const missingEntries = await loadAttachments(
      history.slice(parts.at(-1)?.covers ?? this.coveredEntryCount),
      run.history,
    );
    const input = needsInput ? getTrailingUserEntries(missingEntries) : [];
    this.version = saved.version;
    this.coveredEntryCount = history.length;
    this.unsavedItems = missingEntries.slice(0, missingEntries.length - input.length).flatMap(toResponseItems);
    await this.thread.injectItems([...getPartItems(parts), ...this.unsavedItems]);
    if (input.length > 0) this.unsavedItems.push(createUserItem(input));
    return input;
  }

  /** Tracks `items` that Codex added to the thread, which correspond to `entryCount` history entries. */
  addItems(items: ResponseItem[], entryCount: number): void {
    this.unsavedItems.push(...items);
    this.coveredEntryCount += entryCount;
  }

  async saveNewItems(store: ThreadStore): Promise<void> {
    if (this.unsavedItems.length > 0) await this.writePart(store, this.unsavedItems, this.version);
  }

  /** Call between turns, when the thread's file is complete. */
  async saveFullThread(store: ThreadStore): Promise<void> {
    await this.writePart(store, await readRollout(this.thread.path));
    this.hasUnsavedCompaction = false;
  }

  private async writePart(store: ThreadStore, items: ResponseItem[], previousVersion?: ThreadVersion): Promise<void> {
    this.unsavedItems = [];
    this.version = await store.writePart(
      JSON.stringify({ items, covers: this.coveredEntryCount } satisfies ThreadPart),
      previousVersion,
    );
  }
}

const parseParts = ({ parts }: SavedThread): ThreadPart[] => parts.map((part) => JSON.parse(part) as ThreadPart);

/** Parts that 0.1.0 saved have the tool declarations of earlier runs, which this run's grant may not allow. */
const getPartItems = (parts: ThreadPart[]): ResponseItem[] =>
  parts.flatMap(({ items }) => items).filter((item) => !isDeveloperItem(item));

export const getSavedItems = (saved: SavedThread): ResponseItem[] => getPartItems(parseParts(saved));

function getTrailingUserEntries(entries: readonly HistoryEntry[]): UserEntry[] {
  const userEntries: UserEntry[] = [];
  let charCount = 0;
  for (const entry of entries.toReversed()) {
    if (entry.role !== 'user' || (charCount += entry.text.length) > MAX_INPUT_CHARS) break;
    userEntries.push(entry);
  }
  return userEntries.reverse();
}
