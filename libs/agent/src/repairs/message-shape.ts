// The message orders that strict chat templates accept.
import type { HistoryEntry, MessageShape } from '#libs/session';
import { createIncrementalReducer } from '../models/incremental-reducer.js';

type History = readonly HistoryEntry[];

const SEPARATOR_ENTRY: HistoryEntry = { role: 'assistant', text: '[A new message arrived.]', toolCalls: [] };

const SHAPE_REDUCERS: Record<MessageShape, (history: History) => HistoryEntry[] | undefined> = {
  'assistant-after-tool': createIncrementalReducer<HistoryEntry[] | undefined>(undefined, appendSeparatedEntry),
  alternating: createIncrementalReducer<HistoryEntry[] | undefined>(undefined, appendAlternatingEntry),
};

/** While `history` grows at its end, so does the returned array, which keeps the caches that are keyed by it valid. */
export const applyShape = (history: History, shape?: MessageShape): History =>
  (shape && SHAPE_REDUCERS[shape](history)) ?? history;

function appendSeparatedEntry(entries: HistoryEntry[] | undefined = [], entry: HistoryEntry): HistoryEntry[] {
  if (entry.role === 'user' && entries.at(-1)?.role === 'tool') entries.push(SEPARATOR_ENTRY);
  entries.push(entry);
  return entries;
}

/** A merge returns a new array, because it changes an entry that a cache may hold. */
function appendAlternatingEntry(entries: HistoryEntry[] | undefined = [], entry: HistoryEntry): HistoryEntry[] {
  const last = entries.at(-1);
  if (last?.role === 'user' && entry.role === 'user') {
    const files = [...(last.files ?? []), ...(entry.files ?? [])];
    return entries.with(-1, { role: 'user', text: joinTexts(last, entry), ...(files.length > 0 && { files }) });
  }
  if (last?.role === 'assistant' && entry.role === 'assistant')
    return entries.with(-1, { role: 'assistant', text: joinTexts(last, entry), toolCalls: entry.toolCalls });
  return appendSeparatedEntry(entries, entry);
}

const joinTexts = (first: { text: string }, second: { text: string }): string => `${first.text}\n\n${second.text}`;
