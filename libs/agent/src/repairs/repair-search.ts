import {
  applyHistoryEdits,
  applyRepair,
  excludeAttachments,
  getEntryAttachments,
  isSentAsFile,
  omitContent,
  type AssistantMessage,
  type Compaction,
  type HistoryEntry,
  type MessageShape,
  type Repair,
} from '#libs/session';
import type { RejectionCause } from '../models/model.js';
import { findUnansweredIndex, type Compactor } from '../runtimes/native/compactor.js';
import { estimateHistoryTokens, getEntriesSinceModelMessage } from '../runtimes/native/tokens.js';

/** Enough to find one refused entry among 4,096. Beyond it, the smallest omission that has passed is used. */
const MAX_BISECTION_TRIALS = 24;
/** How often the content must be refused again before it is left out, unless the provider names its filter. */
const CONFIRMATION_COUNT = 2;
/** Entries with fewer tokens are not too long for any model. */
const MIN_TOO_LONG_TOKENS = 500;
const DISCARDED_SUMMARY = 'No summary is available, because the model provider refused the conversation.';

type History = readonly HistoryEntry[];

export interface RepairResult {
  repair: Repair;
  /** The model's response to the repaired history. */
  message: AssistantMessage;
}

export interface PassedTrial {
  /** Repeats the request if it passed before a delay. Resolves to undefined if the model now rejects it. */
  getMessage(): Promise<AssistantMessage | undefined>;
}

interface PassedRepair {
  repair: Repair;
  trial: PassedTrial;
}

export interface RejectingModel {
  modelId: string;
  shape?: MessageShape;
  cause?: RejectionCause;
  /** Resolves to undefined if the model rejects the history. */
  sendTrial(history: History, shape?: MessageShape): Promise<PassedTrial | undefined>;
  /** For an entry with no content. An HTTP 500 is then a transient error, and not a rejection. */
  sendEmptyTrial(entry: HistoryEntry): Promise<PassedTrial | undefined>;
}

/** Searches for the least content to remove from a history so that one model accepts it. It stores nothing. */
export class RepairSearch {
  private readonly newEntryIndex: number;
  private readonly unansweredIndex: number;
  private readonly triedCompactionIndexes = new Set<number>();
  private isSummaryRefused = false;

  constructor(
    private readonly history: History,
    private readonly model: RejectingModel,
    private readonly compactor: Pick<Compactor, 'findKeptIndex' | 'createTrialCompaction'>,
  ) {
    this.newEntryIndex = history.length - getEntriesSinceModelMessage(history).length;
    this.unansweredIndex = findUnansweredIndex(history);
  }

  async findRepair(): Promise<RepairResult | undefined> {
    const { history, model } = this;
    // If the model rejects a request with no content, the cause is an option, a tool or the instructions.
    const emptyEntry = omitContent(history.findLast(({ role }) => role === 'user')!);
    if (!(await model.sendEmptyTrial(emptyEntry))) return undefined;

    const isFiltered = model.cause === 'content-filter';
    const result =
      (isFiltered ? undefined : await this.compactOldEntries()) ??
      (await this.excludeFiles()) ??
      (isFiltered || !isLong(history.slice(this.unansweredIndex)) ? undefined : await this.compact(history.length)) ??
      (await this.omitEntries()) ??
      (await this.compact(history.length)) ??
      (await this.discardEntries(this.unansweredIndex)) ??
      (await this.discardEntries(history.length));
    if (!result) return undefined;
    const { repair, trial } = isFiltered ? result : await this.confirmRepair(result);
    const message = await trial.getMessage();
    return message && { repair, message };
  }

  private async compactOldEntries(): Promise<PassedRepair | undefined> {
    const { history, unansweredIndex } = this;
    // A summary is expensive, and cannot help if the model rejects the unanswered entries by themselves.
    if (!isLong(history.slice(0, unansweredIndex)) || !(await this.discardEntries(unansweredIndex))) return undefined;
    return (await this.compact(this.compactor.findKeptIndex(history))) ?? this.compact(unansweredIndex);
  }

  private async compact(firstKeptIndex: number): Promise<PassedRepair | undefined> {
    if (firstKeptIndex === 0 || this.isSummaryRefused || this.triedCompactionIndexes.has(firstKeptIndex))
      return undefined;
    this.triedCompactionIndexes.add(firstKeptIndex);
    const compaction = await this.compactor.createTrialCompaction(this.history, firstKeptIndex);
    this.isSummaryRefused = !compaction;
    return compaction && this.tryRepair({ compaction });
  }

  private async discardEntries(firstKeptIndex: number): Promise<PassedRepair | undefined> {
    if (firstKeptIndex === 0) return undefined;
    return this.tryRepair({ compaction: { summary: DISCARDED_SUMMARY, kept: this.history.slice(firstKeptIndex) } });
  }

  private async excludeFiles(): Promise<PassedRepair | undefined> {
    for (const entries of [this.history.slice(this.newEntryIndex), this.history]) {
      const attachmentIds = getFileIds(entries);
      const result = attachmentIds.length > 0 && (await this.tryRepair({ attachmentIds }));
      if (result) return result;
    }
    return undefined;
  }

  private async omitEntries(): Promise<PassedRepair | undefined> {
    const indexes = [...this.history.keys()];
    for (const omittedIndexes of [indexes.slice(this.newEntryIndex), indexes]) {
      const result = await this.tryRepair({ omittedIndexes });
      if (result) return this.minimizeOmission(result);
    }
    return undefined;
  }

  /** Restores each group of omitted entries that the model accepts, and bisects the others. */
  private async minimizeOmission(initialResult: PassedRepair): Promise<PassedRepair> {
    let result = initialResult;
    const groups = [result.repair.omittedIndexes!];
    for (let trialCount = 0; groups.length > 0 && trialCount < MAX_BISECTION_TRIALS; trialCount++) {
      const group = groups.shift()!;
      const omittedIndexes = [...new Set(result.repair.omittedIndexes).difference(new Set(group))];
      const smallerResult = await this.tryRepair({ omittedIndexes });
      const middleIndex = Math.ceil(group.length / 2);
      if (smallerResult) result = smallerResult;
      else if (group.length > 1) groups.push(group.slice(0, middleIndex), group.slice(middleIndex));
    }
    return result;
  }

  /** An unreliable provider may have accepted the repair by chance. If it now accepts all content, none is removed. */
  private async confirmRepair(result: PassedRepair): Promise<PassedRepair> {
    const { shape, staleReasoningModel } = result.repair;
    const repair = { shape, staleReasoningModel };
    const entries = applyHistoryEdits(this.history, repair);
    for (let count = 1; count <= CONFIRMATION_COUNT; count++) {
      const trial = await this.model.sendTrial(entries.with(-1, appendNewlines(entries.at(-1)!, count)), shape);
      if (trial) return { repair, trial };
    }
    return result;
  }

  /** Removing content invalidates the reasoning after it, and a summary can make a stricter shape necessary. */
  private async tryRepair(contentRepair: Repair): Promise<PassedRepair | undefined> {
    const repair = { ...contentRepair, staleReasoningModel: this.model.modelId };
    const entries = applyRepair(this.history, repair);
    for (const shape of new Set([this.model.shape, 'alternating' as const])) {
      const trial = await this.model.sendTrial(entries, shape);
      if (trial) return { repair: { ...repair, shape }, trial };
    }
    return undefined;
  }
}

/** Whether the repair replaces entries with no summary of them. */
export const isDiscarding = (compaction?: Compaction): compaction is Compaction =>
  compaction?.summary === DISCARDED_SUMMARY;

function appendNewlines(entry: HistoryEntry, count: number): HistoryEntry {
  const suffix = '\n'.repeat(count);
  return entry.role === 'tool'
    ? { ...entry, result: { ...entry.result, text: entry.result.text + suffix } }
    : { ...entry, text: entry.text + suffix };
}

/** Images and PDFs do not count, because leaving them out is a smaller change than a compaction. */
function isLong(entries: History): boolean {
  const fileIds = getFileIds(entries);
  return estimateHistoryTokens(entries.map((entry) => excludeAttachments(entry, fileIds))) >= MIN_TOO_LONG_TOKENS;
}

const getFileIds = (entries: History): string[] =>
  entries
    .flatMap((entry) => getEntryAttachments(entry) ?? [])
    .filter(isSentAsFile)
    .map(({ id }) => id);
