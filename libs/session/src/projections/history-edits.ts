// What a repair changes in a history. The entry count stays, because a Codex thread stores an index into the history.
import type { EventOf } from '../events.js';
import type { HistoryEntry } from './history-entry.js';

export type HistoryEdits = Pick<EventOf<'history.repaired'>, 'omittedIndexes' | 'staleReasoningModel'>;

const OMISSION_TEXT = '[This content was left out, because the model provider refused it.]';
/** The header's route and time. The names of the sender and of the files may be the refused text. */
const ORIGIN_PATTERN = /^\[message-from \{.*?((?:"route":\{[^{}]*\},)?"at":"[^"]*")/;

export function applyHistoryEdits(
  entries: readonly HistoryEntry[],
  { omittedIndexes, staleReasoningModel }: HistoryEdits,
): HistoryEntry[] {
  const indexes = new Set(omittedIndexes);
  return entries.map((entry, index) => {
    if (indexes.has(index)) return omitContent(entry);
    const isStale = entry.role === 'assistant' && entry.reasoning && entry.reasoning.model === staleReasoningModel;
    return isStale ? { ...entry, reasoning: undefined } : entry;
  });
}

export const isOmittedMessage = (entry: HistoryEntry): boolean =>
  entry.role === 'user' && entry.text.endsWith(OMISSION_TEXT);

export function omitContent(entry: HistoryEntry): HistoryEntry {
  if (entry.role === 'tool') return { ...entry, result: { ...entry.result, text: OMISSION_TEXT, images: undefined } };
  if (entry.role === 'assistant') {
    const toolCalls = entry.toolCalls.map((call) => ({ ...call, arguments: '{}' }));
    return { ...entry, text: OMISSION_TEXT, toolCalls, reasoning: undefined };
  }
  const origin = ORIGIN_PATTERN.exec(entry.text)?.[1];
  return { role: 'user', text: origin ? `[message-from {${origin}}]\n${OMISSION_TEXT}` : OMISSION_TEXT };
}
