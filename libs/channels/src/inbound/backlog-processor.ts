import { sleepUnlessAborted, WakeableTimer } from '#libs/common';
import { logger } from '#libs/common/logger';
import { warnThrottled } from '#libs/common/throttled-log';
import { isPermanentError, StorageUnavailableError } from '#libs/redis';
import type { Update } from '../platforms/platform.js';
import {
  MAX_BACKLOG_AGE_MS,
  type BacklogAddress,
  type BacklogEntry,
  type BacklogRepository,
} from './backlog.repository.js';
import { findFirstAction, mayHaveMoreParts, PART_WINDOW_MS } from './merge-parts.js';

/** Finds the retries that are due, and the updates that other replicas have appended. */
const POLL_INTERVAL_MS = 250;
/** Bounds the memory of downloads. A chat that waits for a retry does not count. */
const MAX_ACTIVE_CHATS = 100;
const PART_POLL_INTERVAL_MS = 100;
const MAX_RETRY_DELAY_MS = 30_000;

/** Ingests one bot's backlogs: each in order, and independently of the others. Only the leader runs it. */
export class BacklogProcessor {
  private readonly activeChats = new Set<string>();
  private readonly pollTimer = new WakeableTimer();

  constructor(
    private readonly outlet: string,
    private readonly backlogs: BacklogRepository,
    /** Rejects if the update must be retried. */
    private readonly ingestUpdate: (update: Update) => Promise<void>,
  ) {}

  requestPoll(): void {
    this.pollTimer.wakeWaiter();
  }

  /** It does not wait for the attempts in progress when `signal` aborts, because the next leader repeats them. */
  async processBacklogs(signal: AbortSignal): Promise<void> {
    const { outlet, activeChats } = this;
    while (!signal.aborted) {
      for (const chatKey of (await this.backlogs.listDueChats(outlet, MAX_ACTIVE_CHATS).catch(logError)) ?? []) {
        if (activeChats.has(chatKey) || activeChats.size >= MAX_ACTIVE_CHATS) continue;
        activeChats.add(chatKey);
        void this.processChat({ outlet, chatKey }, signal)
          .catch(logError)
          .finally(() => activeChats.delete(chatKey));
      }
      await this.pollTimer.waitForWakeUp(POLL_INTERVAL_MS, signal);
    }
  }

  private async processChat(address: BacklogAddress, signal: AbortSignal): Promise<void> {
    // Parts that a crash left unacknowledged are delivered again only now.
    const startedAt = Date.now();
    const { backlogs } = this;
    let backlog = await backlogs.advanceBacklog(address);
    while (backlog[0] && !signal.aborted) {
      const [first] = backlog;
      if (mayHaveMoreParts(first.update)) {
        backlog = await this.mergeOrWait(address, backlog, startedAt, signal);
      } else {
        if (!(await this.tryIngestUpdate(address, first.update, first.receivedAt))) return;
        backlog = await backlogs.advanceBacklog(address, [first]);
      }
    }
  }

  /** The merge is stored before it is ingested, so that a retry cannot add a late part to a message that is logged. */
  private async mergeOrWait(
    address: BacklogAddress,
    backlog: BacklogEntry[],
    startedAt: number,
    signal: AbortSignal,
  ): Promise<BacklogEntry[]> {
    const { entries, update, isOpen } = findFirstAction(backlog);
    const closesAt = Math.max(entries.at(-1)!.receivedAt, startedAt) + PART_WINDOW_MS;
    if (!isOpen || Date.now() >= closesAt) return this.backlogs.advanceBacklog(address, entries, update);
    await sleepUnlessAborted(PART_POLL_INTERVAL_MS, signal);
    return this.backlogs.advanceBacklog(address);
  }

  /** Resolves to false if the chat is postponed for a retry. */
  private async tryIngestUpdate(address: BacklogAddress, update: Update, receivedAt: number): Promise<boolean> {
    try {
      await this.ingestUpdate(update);
    } catch (error) {
      const ageMs = Date.now() - receivedAt;
      const fields = { outlet: this.outlet, chat: update.chat, ageMs, cause: (error as Error).message };
      if (ageMs < MAX_BACKLOG_AGE_MS) {
        logger.warn(fields, "A chat's updates are delayed");
        await this.backlogs.postponeChat(address, Math.min(ageMs / 2, MAX_RETRY_DELAY_MS));
        return false;
      }
      logger.error(fields, 'Discarded an update that reached the maximum age of a backlog');
    }
    return true;
  }
}

function logError(error: unknown): undefined {
  // `RedisConnections` logs an outage.
  if (!(error instanceof StorageUnavailableError) || isPermanentError(error))
    warnThrottled({ err: error }, "Could not process a chat's backlog");
}
