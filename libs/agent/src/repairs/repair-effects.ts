// What a repair means for the run's senders.
import { NOTICES, type HistoryEntry, type Repair } from '#libs/session';
import { getEntriesSinceModelMessage } from '../runtimes/native/tokens.js';
import { isDiscarding } from './repair-search.js';

type History = readonly HistoryEntry[];

/** A message fails if its own text is left out, or a new tool result that follows it. */
export function getRepairEffects(
  history: History,
  { omittedIndexes = [], compaction, attachmentIds }: Repair,
  unansweredIds: string[],
): Pick<Repair, 'refusedMessageIds' | 'notice'> {
  if (attachmentIds) return { notice: NOTICES.filesOmitted };
  if (isDiscarding(compaction))
    return { notice: NOTICES.historyOmitted, refusedMessageIds: compaction.kept.length > 0 ? [] : unansweredIds };

  const newEntries = new Set(getEntriesSinceModelMessage(history));
  const isNewResult = (index: number): boolean => history[index]!.role === 'tool' && newEntries.has(history[index]!);
  const refusedMessageIds = unansweredIds.filter((id) => {
    const messageIndex = history.findLastIndex((entry) => entry.role === 'user' && entry.messageId === id);
    return omittedIndexes.some((index) => index === messageIndex || (index > messageIndex && isNewResult(index)));
  });
  const needsNotice = omittedIndexes.length > refusedMessageIds.length;
  return { refusedMessageIds, notice: needsNotice ? NOTICES.contentOmitted : undefined };
}
