import { RunFailedError, type RunHistory } from '#libs/agent';
import type { HistoryService, TokenBudgetService } from '#libs/event-store';
import { retryWhileRefused } from '#libs/redis';
import {
  type Compaction,
  type HistoryEntry,
  type ModelProfile,
  type SavedOutcomes,
  type Repair,
  type ThreadStore,
} from '#libs/session';
import { RunReleaseError, type RunLease } from './run-lease.js';

/** A session's history, as the owner of its run reads and changes it. */
export class LeasedHistory implements RunHistory {
  constructor(
    private readonly lease: RunLease,
    private readonly historyService: HistoryService,
    private readonly budget: TokenBudgetService,
  ) {}

  get contextTokens(): number | undefined {
    return this.lease.session.state.contextTokens;
  }

  get modelProfiles(): Record<string, ModelProfile> | undefined {
    return this.lease.session.state.modelProfiles;
  }

  get requestOutcomes(): SavedOutcomes | undefined {
    return this.lease.run.requestOutcomes;
  }

  get unansweredIds(): string[] {
    return this.lease.run.unanswered.map(({ id }) => id);
  }

  async getEntries(): Promise<readonly HistoryEntry[]> {
    const { lease } = this;
    if (lease.isDraining) throw new RunReleaseError();
    const violation = await retryWhileRefused(() => this.budget.findViolation(lease.session.state), lease.signal);
    if (violation) throw new RunFailedError(violation, 'budget');

    const entries = await retryWhileRefused(() => this.historyService.getHistory(lease.session), lease.signal);
    await lease.confirmOwnership();
    return entries;
  }

  getAttachment(id: string): Promise<Buffer | undefined> {
    return retryWhileRefused(() => this.historyService.getAttachment(this.lease.session, id), this.lease.signal);
  }

  async saveRepair(repair: Repair): Promise<void> {
    await this.lease.appendStep({ type: 'repairHistory', repair });
  }

  async saveRequestOutcomes(requestOutcomes: SavedOutcomes): Promise<void> {
    await this.lease.appendStep({ type: 'recordRequestOutcomes', requestOutcomes });
  }

  async saveCompaction(compaction: Compaction): Promise<void> {
    await this.lease.appendStep({ type: 'compact', ...compaction });
  }

  openThread(): ThreadStore {
    const { lease } = this;
    const thread = this.historyService.openThread(lease.session, lease.owner);
    return {
      readParts: (...args) => retryWhileRefused(() => thread.readParts(...args), lease.signal),
      writePart: (...args) => retryWhileRefused(() => thread.writePart(...args), lease.signal),
    };
  }
}
