// What the model reads for a retried message.
import type { HistoryEntry } from './history-entry.js';

/** Follows the message's text, if a compaction or a repair may have removed the original request. */
export const RETRY_NOTE =
  '[I am asking again, because this request failed earlier. ' +
  'If the conversation or its summary shows tool calls for it, use their results, and do not repeat a call that has one.]';

/** The header is an entry's first line, and JSON escapes the quotes of any value that imitates this field. */
const TIME_FIELD_PATTERN = /^.*?("at":"[^"]*")/;

const getTimeField = (entry: HistoryEntry): string | undefined =>
  entry.role === 'user' ? TIME_FIELD_PATTERN.exec(entry.text)?.[1] : undefined;

/** Returns `undefined` if no entry has the text of the message `originalId`. */
export function createRetryPrompt(entries: readonly HistoryEntry[], originalId: string): string | undefined {
  const request = entries.findLast(
    (entry) => entry.role === 'user' && (entry.originalId ?? entry.messageId) === originalId,
  );
  if (!request) return undefined;
  const timeField = getTimeField(request);
  const sameTimeEntries = entries.filter((entry) => getTimeField(entry) === timeField);
  const position = sameTimeEntries.length > 1 ? ` (number ${sameTimeEntries.indexOf(request) + 1} with that time)` : '';
  return (
    `[I am asking again: carry out my earlier request that failed, whose header has ${timeField}${position}. ` +
    'Use the results of its tool calls above, and do not repeat a call that has one.]'
  );
}
