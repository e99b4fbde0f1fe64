import type { EventOf, SessionEvent } from '#libs/session';
import {
  computeChecksum,
  createHistoryEntry,
  OMISSION_TEXT,
  REFUSED_TEXT,
  type HistoryEntry,
  type SessionRecord,
  type SummaryInputs,
} from '../records.ts';
import { getArrival } from './arrivals.ts';
import { isCodexContinuation, isRepairTrial, type InterruptedTurn } from './unstored-prompts.ts';
import type { Violation, Violations } from './violation.ts';

/**
 * Rebuilds the history from `log` and compares it with the model's prompts. The prompt of each stored response must
 * equal the history at that event, which fails if two workers executed the session concurrently.
 */
export function* checkHistory(
  { kind, prompts }: SessionRecord,
  log: SessionEvent[],
  summaries: SummaryInputs,
): Violations {
  /** Their texts by id, in order of arrival. */
  const pendingMessages = new Map<string, string>();
  /** The ids of the `recorded` messages since the last run's start, which the next one must take. */
  let contextIds: string[] = [];
  const historyChecksums = new Set<number>();
  const refusedHistories: HistoryEntry[][] = [];
  const interruptedTurns: InterruptedTurn[] = [];
  /** By message id. It keeps a cancelled message, which Codex may already have. */
  const offeredTexts = new Map<string, string>();
  let history: HistoryEntry[] = [];
  let supersededMessages: string[] = [];
  let wasCleared = false;
  const consumePendingMessage = (id: string) =>
    [pendingMessages.get(id) ?? []].flat().filter(() => pendingMessages.delete(id));
  const sortByArrival = (...idLists: (string[] | undefined)[]) =>
    [...pendingMessages.keys()].filter((id) => idLists.some((ids) => ids?.includes(id)));

  for (const event of log) {
    if (kind === 'codex' && isTurnInterruption(event))
      interruptedTurns.push({ history: [...history], offeredTexts: [...offeredTexts.values()] });
    if (event.type === 'run.started' || event.type === 'run.resumed') offeredTexts.clear();
    if (event.type === 'messages.steered' || event.type === 'steering.refused')
      for (const id of [...event.messageIds, ...(event.contextIds ?? [])]) offeredTexts.delete(id);

    switch (event.type) {
      case 'message.received':
      case 'message.due': {
        const arrival = getArrival(event);
        if (arrival && arrival.text !== '/compact')
          pendingMessages.set(arrival.messageId, arrival.text.replace('/steer ', ''));
        continue;
      }
      case 'message.edited':
        if (pendingMessages.has(event.messageId)) pendingMessages.set(event.messageId, event.text);
        continue;
      case 'message.settled': {
        if (event.status === 'recorded') contextIds.push(event.messageId);
        const texts = event.status === 'recorded' ? [] : consumePendingMessage(event.messageId);
        if (event.status === 'superseded') supersededMessages.push(...texts);
        if (event.discardsSuperseded) supersededMessages = [];
        if (!event.closingText) continue;
        history.push(createHistoryEntry('assistant', event.closingText));
        break;
      }
      case 'run.ended':
        if (!event.closingText) continue;
        history.push(createHistoryEntry('assistant', event.closingText));
        break;
      case 'steering.offered':
        for (const id of sortByArrival(event.messageIds, event.contextIds))
          offeredTexts.set(id, pendingMessages.get(id)!);
        continue;
      case 'session.stopped':
        supersededMessages = [];
        continue;
      case 'history.cleared':
        [history, supersededMessages, contextIds, wasCleared] = [[], [], [], true];
        continue;
      case 'run.started':
      case 'messages.steered': {
        wasCleared = false;
        if ('task' in event) continue;
        const isStart = event.type === 'run.started';
        const superseded = isStart ? supersededMessages.splice(0) : [];
        const ids = sortByArrival(event.messageIds, isStart ? contextIds.splice(0) : event.contextIds);
        const texts = [event.summary ?? [], superseded, ids.flatMap(consumePendingMessage)].flat();
        history.push(...texts.map((text) => createHistoryEntry('user', text)));
        break;
      }
      case 'assistant.message':
        if (computeChecksum(prompts.get(event.text) ?? []) !== computeChecksum(history)) {
          yield ['overlapping runs', `${event.seq} answers another history than the log's`];
        }
        history.push(createHistoryEntry('assistant', event.text));
        continue;
      case 'tool.finished':
        if (!wasCleared) history.push(createHistoryEntry('tool', event.result.text));
        break;
      case 'history.compacted':
        history = yield* checkCompaction(history, event, summaries.get(event.summary));
        break;
      case 'history.repaired':
        history = yield* checkOmissions(history, event);
        break;
      default:
        continue;
    }
    historyChecksums.add(computeChecksum(history));
    if (history.some(isRefused)) refusedHistories.push([...history]);
  }

  for (const [answer, prompt] of prompts) {
    const isValid =
      historyChecksums.has(computeChecksum(prompt)) ||
      refusedHistories.some((refusedHistory) => isRepairTrial(prompt, refusedHistory)) ||
      interruptedTurns.some((turn) => isCodexContinuation(prompt, turn, prompts));
    if (!isValid) yield ['invalid history', `"${answer}" is to a history that the log never held`];
  }
}

const isRefused = ({ text }: HistoryEntry): boolean => text.includes(REFUSED_TEXT);

const isTurnInterruption = ({ type }: SessionEvent): boolean => type === 'run.aborting' || type === 'run.resumed';

/** Checks that `event` leaves out only entries that the provider refuses, and returns the repaired history. */
function* checkOmissions(history: HistoryEntry[], { seq, omittedIndexes = [] }: EventOf<'history.repaired'>) {
  if (!omittedIndexes.every((index) => history[index] && isRefused(history[index])))
    yield ['lost', `the repair at ${seq} left out an entry that the provider accepts`] satisfies Violation;
  return history.map((entry, index) => (omittedIndexes.includes(index) ? { ...entry, text: OMISSION_TEXT } : entry));
}

/** Checks that every entry of `history` is in `event.kept` or `summarized`, or is refused, and returns the compacted history. */
function* checkCompaction(history: HistoryEntry[], event: EventOf<'history.compacted'>, summarized = '') {
  const kept = event.kept.map((entry) =>
    createHistoryEntry(entry.role, (entry.role === 'tool' ? entry.result : entry).text),
  );
  const firstKeptIndex = history.length - kept.length;
  const isMissingFromSummary = (entry: HistoryEntry) =>
    !isRefused(entry) && !summarized.includes(JSON.stringify(entry.text).slice(1, -1));
  if (
    computeChecksum(history.slice(firstKeptIndex)) !== computeChecksum(kept) ||
    history.slice(0, firstKeptIndex).some(isMissingFromSummary)
  ) {
    yield ['lost', `the compaction at ${event.seq} left out part of the history`] satisfies Violation;
  }
  return [createHistoryEntry('user', event.summary), ...kept];
}
