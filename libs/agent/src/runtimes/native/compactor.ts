import { logger } from '#libs/common/logger';
import { NOTICES, type Compaction, type FailureCode, type HistoryEntry } from '#libs/session';
import type { CallModel } from '../../models/model.js';
import type { RequestOutcomes } from '../../repairs/request-outcomes.js';
import type { Run } from '../../run.js';
import { RunFailedError } from '../../runtime.js';
import { summarizeHistory, type HistorySummary } from './summarize.js';
import { SummaryRequester } from './summary-requester.js';
import { getEntriesSinceModelMessage, estimateHistoryTokens, estimateEntryTokens } from './tokens.js';
import { UsageAccumulator, type ModelUsage } from './usage-accumulator.js';

const DEFAULT_WINDOW_TOKENS = 128_000;
const COMPACTION_THRESHOLD_RATIO = 0.8;
/** The fraction of a history that is kept verbatim. */
const KEPT_RATIO = 0.2;
const MAX_OVERFLOWS = 3;
/** A history with fewer tokens is not the cause of a context overflow. */
const MIN_OVERFLOW_TOKENS = 250;
/** The model responded, but with a refusal or a blank summary. */
const NO_SUMMARY_CODES: FailureCode[] = ['model-refused', 'content-filter', 'context-overflow', 'internal'];

type History = readonly HistoryEntry[];

/** Keeps one run's history within the model's context window, by replacing its start with a summary. */
export class Compactor {
  private hasFailed = false;
  /** Of the model that is being called. */
  private profileKey?: string;

  constructor(
    private readonly run: Run,
    private readonly callModel: CallModel,
    private readonly outcomes: RequestOutcomes,
    private readonly configuredWindowTokens = DEFAULT_WINDOW_TOKENS,
  ) {}

  private get windowTokens(): number {
    const profile = this.profileKey ? this.run.history.modelProfiles?.[this.profileKey] : undefined;
    return Math.min(this.configuredWindowTokens, profile?.windowTokens ?? Infinity);
  }

  /** Resolves to the history to send. If summarization fails, that is the uncompacted history, which may still fit. */
  async compactIfNeeded(history: History, profileKey: string): Promise<History> {
    const { run } = this;
    this.profileKey = profileKey;
    const estimatedTokens = estimateHistoryTokens(history);
    const reportedTokens = run.history.contextTokens
      ? run.history.contextTokens + estimateHistoryTokens(getEntriesSinceModelMessage(history))
      : 0;
    if (this.hasFailed || Math.max(estimatedTokens, reportedTokens) < this.windowTokens * COMPACTION_THRESHOLD_RATIO)
      return history;

    const firstKeptIndex = this.findKeptIndex(history);
    const hasEnoughToSummarize = estimateHistoryTokens(history.slice(0, firstKeptIndex)) > estimatedTokens * KEPT_RATIO;
    if (!hasEnoughToSummarize) return history;
    try {
      await this.replaceWithSummary(history, firstKeptIndex);
    } catch (error) {
      if (!(error instanceof RunFailedError) || run.signal.aborted) throw error;
      logger.warn({ session: run.sessionKey, cause: error.message }, 'Could not compact a history');
      this.hasFailed = true;
    }
    return run.history.getEntries();
  }

  /**
   * Resolves to whether the history was compacted. The first overflow keeps the unanswered entries; a later one means
   * that they are too long themselves, so they are summarized too.
   */
  async compactAfterOverflow(): Promise<boolean> {
    const overflowCount = this.outcomes.compactionCount + 1;
    if (overflowCount > MAX_OVERFLOWS) return false;
    const history = await this.run.history.getEntries();
    const tailIndex = this.findTailIndex(history);
    const protectedIndex = overflowCount === 1 ? this.findKeptIndex(history) : 0;
    if (protectedIndex === 0 && estimateHistoryTokens(history) < MIN_OVERFLOW_TOKENS) return false;
    await this.replaceWithSummary(history, protectedIndex || tailIndex);
    this.outcomes.countCompaction();
    return true;
  }

  /** `/compact`. Resolves to the notice for its sender. */
  async compactOnCommand(): Promise<string> {
    const history = await this.run.history.getEntries();
    if (history.length < 2) return 'There is nothing to compact.';
    const isComplete = await this.replaceWithSummary(history, history.length);
    return `Compacted ${history.length} messages into a summary.${isComplete ? '' : ` ${NOTICES.contentOmitted}`}`;
  }

  /** A compaction that is not stored. Resolves to undefined if the model refuses to summarize any of the entries. */
  async createTrialCompaction(history: History, firstKeptIndex: number): Promise<Compaction | undefined> {
    try {
      const { summary, usage, model } = await this.summarizeEntries(history.slice(0, firstKeptIndex), false);
      if (usage) this.run.steps.recordUsage(usage, model);
      return { summary, kept: history.slice(firstKeptIndex) };
    } catch (error) {
      if (error instanceof RunFailedError && NO_SUMMARY_CODES.includes(error.code)) return undefined;
      throw error;
    }
  }

  /** The index of the first entry that a compaction keeps, so that it summarizes nothing unanswered. */
  findKeptIndex(history: History): number {
    return Math.min(this.findTailIndex(history), findUnansweredIndex(history));
  }

  /** Resolves to whether the summary covers all of the replaced entries. */
  private async replaceWithSummary(history: History, firstKeptIndex: number): Promise<boolean> {
    const { isComplete, ...summarized } = await this.summarizeEntries(history.slice(0, firstKeptIndex), true);
    const compaction = { ...summarized, kept: history.slice(firstKeptIndex) };
    if (isComplete) await this.run.history.saveCompaction(compaction);
    else await this.run.history.saveRepair({ compaction, notice: NOTICES.contentOmitted });
    return isComplete;
  }

  /** Any of the models may write the summary, so its chunks fit the smallest window. */
  private async summarizeEntries(entries: History, skipsRefusedText: boolean): Promise<HistorySummary & ModelUsage> {
    const windows = Object.values(this.run.history.modelProfiles ?? {}).flatMap(
      (profile) => profile.windowTokens ?? [],
    );
    const windowTokens = Math.min(this.configuredWindowTokens, ...windows);
    using usage = new UsageAccumulator(this.run.steps);
    const requester = new SummaryRequester(this.callModel, this.outcomes, usage);
    return { ...(await summarizeHistory(entries, windowTokens, requester, skipsRefusedText)), ...usage.takeUsage() };
  }

  /**
   * The index of the first of the newest entries that fit in `KEPT_RATIO`. It never separates a call from its result.
   */
  private findTailIndex(history: History): number {
    let remainingTokens = Math.min(estimateHistoryTokens(history), this.windowTokens) * KEPT_RATIO;
    let startIndex = history.length;
    for (let index = history.length - 1; index > 0; index--) {
      remainingTokens -= estimateEntryTokens(history[index]!);
      if (remainingTokens < 0) break;
      if (history[index]!.role !== 'tool') startIndex = index;
    }
    return startIndex;
  }
}

/** The index of the first unanswered entry or, if that is a tool result, of the message with its call. */
export function findUnansweredIndex(history: History): number {
  const startIndex = history.findLastIndex(({ role }) => role === 'assistant') + 1;
  return history[startIndex]?.role === 'tool' ? startIndex - 1 : startIndex;
}
