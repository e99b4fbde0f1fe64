// The two cases in which a model is sent a history that the log never held. Its response is then not stored.
import { isDeepStrictEqual } from 'node:util';
import { OMISSION_TEXT, type HistoryEntry } from '../records.ts';

/** Codex's own result for a call that was pending when its turn was interrupted or its worker exited. */
const CODEX_CANCELLED_RESULT = 'dynamic tool request failed';

/** A run's state when it was aborted or lost its owner. */
export interface InterruptedTurn {
  history: HistoryEntry[];
  /** The messages that had been offered to Codex and had no `messages.steered`, in order. */
  offeredTexts: string[];
}

/** Whether `prompt` is `refusedHistory` with some of its entries left out, as a repair tries it. */
export const isRepairTrial = (prompt: HistoryEntry[], refusedHistory: HistoryEntry[]): boolean =>
  prompt.length === refusedHistory.length &&
  prompt.every(
    ({ role, text }, index) =>
      role === refusedHistory[index]!.role && [refusedHistory[index]!.text, OMISSION_TEXT].includes(text),
  );

/**
 * Codex calls its model without waiting for the log. So when a turn is interrupted, its last prompts can have offered
 * messages, cancelled calls, and responses to those prompts, which `prompts` maps to their own prompts.
 */
export function isCodexContinuation(
  prompt: HistoryEntry[],
  { history, offeredTexts }: InterruptedTurn,
  prompts: Map<string, HistoryEntry[]>,
): boolean {
  // Codex may not have received the stored results of the last calls.
  const commonLength = history.findLastIndex(({ role }) => role !== 'tool') + 1;
  if (!isDeepStrictEqual(prompt.slice(0, commonLength), history.slice(0, commonLength))) return false;

  let offerIndex = 0;
  return prompt.every((entry, index) => {
    if (index < commonLength) return true;
    if (entry.role === 'tool') return entry.text === CODEX_CANCELLED_RESULT || isDeepStrictEqual(entry, history[index]);
    if (entry.role === 'user') return entry.text === offeredTexts[offerIndex++];
    return isDeepStrictEqual(prompts.get(entry.text), prompt.slice(0, index));
  });
}
