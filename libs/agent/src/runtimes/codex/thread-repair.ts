import {
  excludeAttachments,
  getEntryAttachments,
  isSentAsFile,
  type HistoryEntry,
  type ThreadStore,
} from '#libs/session';
import { getSavedItems } from './thread-synchronizer.js';

const LOGGED_ITEM_TYPES = new Set(['message', 'function_call', 'function_call_output']);
const OMISSION_NOTE = '[Left out, because the model refused a request that contained it. Tell the user so.]';

/** Returns the entries to build a new thread from, in place of the saved one. It keeps their number and order. */
export type ThreadRepair = (history: readonly HistoryEntry[]) => readonly HistoryEntry[];

/** The repairs that would change a rejected thread, least lossy first. The one that works is saved with its turn. */
export async function findRepairs(history: readonly HistoryEntry[], store: ThreadStore): Promise<ThreadRepair[]> {
  const repairs: ThreadRepair[] = [];
  // The log has no encrypted reasoning or compaction, which another model or key cannot read.
  if (getSavedItems(await store.readParts()).some(({ type }) => !LOGGED_ITEM_TYPES.has(type)))
    repairs.push((entries) => entries);
  const fileIds = history.flatMap(
    (entry) =>
      getEntryAttachments(entry)
        ?.filter(isSentAsFile)
        .map(({ id }) => id) ?? [],
  );
  if (fileIds.length > 0) repairs.push((entries) => entries.map((entry) => excludeAttachments(entry, fileIds)));
  if (history.some((entry) => entry.role === 'assistant' && entry.isClosing)) repairs.push(omitUnansweredContent);
  return repairs;
}

/** Replaces the messages and tool results of earlier runs that ended without a reply. */
function omitUnansweredContent(history: readonly HistoryEntry[]): HistoryEntry[] {
  let isUnanswered = false;
  const omitContent = (entry: HistoryEntry): HistoryEntry => {
    if (entry.role === 'assistant') {
      if (entry.toolCalls.length === 0) isUnanswered = !!entry.isClosing;
      return entry;
    }
    if (!isUnanswered) return entry;
    if (entry.role === 'user') return { role: 'user', text: OMISSION_NOTE };
    return { ...entry, result: { ...entry.result, text: OMISSION_NOTE } };
  };
  return history.toReversed().map(omitContent).reverse();
}
