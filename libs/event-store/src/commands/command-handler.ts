import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitForEndOfTick } from '#libs/common';
import { logger } from '#libs/common/logger';
import { warnThrottled } from '#libs/common/throttled-log';
import type { Timings } from '#libs/config';
import { createRefusalError, isPermanentError, StorageUnavailableError } from '#libs/redis';
import { getRetainedAttachments, STATE_VERSION, type SessionEvent } from '#libs/session';
import type { AppendOptions, AppendRequest, AppendResult } from '../append.js';
import type { EventStoreRepository } from '../event-store.repository.js';
import type { FeedLifecycleService } from '../feed/feed-lifecycle.service.js';
import type { SessionKeys } from '../keys.js';
import { getPrivateUpdate } from '../private-values/private-update.js';
import type { SessionSubscription } from '../pub-sub/session-subscription.js';
import type { SessionCache } from '../session-cache.js';
import { getIndexUpdate } from '../session-list/index-update.js';
import { createVersion } from '../stream-entry.js';
import { getUsageUpdate } from '../usage/usage-update.js';
import { CommandBatch } from './command-batch.js';
import {
  getDelayDeadline,
  getDeliveryDeadline,
  getListItemUpdate,
  getMetaFields,
  getWorkerDeadline,
  isSnapshotDue,
} from './commit-projections.js';
import type { PendingCommand } from './pending-command.js';

const WRITER_ID = randomUUID().slice(0, 8);
const CONFLICTS_BEFORE_PRIORITY = 3;

/** The log already has a message with this id. */
export class DuplicateMessageError extends Error {}

/**
 * Executes one session's commands: decides all pending ones on the cached state, and appends their events as one entry.
 * One append is in flight at a time. After a version conflict, it catches up and decides them again.
 */
export class CommandHandler {
  private pendingCommands: PendingCommand[] = [];
  private isProcessing = false;
  private conflictCount = 0;
  /** The state was rebuilt from a long log, which the next append saves others from repeating. */
  private isSnapshotMissing = false;

  constructor(
    private readonly keys: SessionKeys,
    private readonly cache: SessionCache,
    private readonly subscription: SessionSubscription,
    private readonly repository: EventStoreRepository,
    private readonly feed: FeedLifecycleService,
    private readonly timings: Timings,
    private readonly onCommit: (batch: CommandBatch) => void,
  ) {}

  enqueueCommand(pending: PendingCommand): Promise<SessionEvent[]> {
    this.pendingCommands.push(pending);
    if (!this.isProcessing) void this.processCommands();
    return pending.result;
  }

  private async processCommands(): Promise<void> {
    this.isProcessing = true;
    do {
      await waitForEndOfTick();
      this.pendingCommands = this.pendingCommands.filter(({ isSettled }) => !isSettled);
      try {
        if (this.pendingCommands.length > 0) await this.commitBatch();
      } catch (error) {
        logger.error({ session: this.keys.session, err: error }, 'A commit failed');
        rejectCommands(this.pendingCommands, error);
      }
    } while (this.pendingCommands.some(({ isSettled }) => !isSettled));
    this.pendingCommands = [];
    this.isProcessing = false;
  }

  private async commitBatch(): Promise<void> {
    const batch = new CommandBatch(this.cache.state, this.pendingCommands, Date.now());
    const request = this.createAppendRequest(batch);
    // The cache must stay at the expected version until the append's result is applied.
    using _paused = this.subscription.pauseNotifications();
    const result = await this.appendWithRetry(request, batch);
    if (!result) return;
    this.conflictCount = result.outcome === 'conflict' ? this.conflictCount + 1 : 0;
    this.isSnapshotMissing = result.outcome === 'conflict' && result.isSnapshotMissing;

    switch (result.outcome) {
      case 'stored':
        batch.settleCommands();
        if (request.options.newVersion) {
          this.cache.applyEntry(request.options.newVersion, batch.events, batch.after);
          this.onCommit(batch);
        }
        return this.subscription.setDeltaSubscriberCount(result.deltaSubscriberCount);
      case 'conflict':
        return this.cache.catchUp(result);
      case 'duplicate': {
        const duplicates = this.pendingCommands.filter(({ uniqueIds }) =>
          uniqueIds.some((id) => result.messageIds.includes(id)),
        );
        return rejectCommands(duplicates, new DuplicateMessageError());
      }
      case 'out-of-memory':
        return rejectCommands(batch.memoryLimitedCommands, new StorageUnavailableError('Redis is out of memory.'));
      case 'archived':
        return await this.repository
          .restoreFromArchive(this.keys)
          .catch((error: unknown) => rejectCommands(this.pendingCommands, error));
      case 'wait':
        return await sleep(1);
    }
  }

  private createAppendRequest(batch: CommandBatch): AppendRequest {
    const { events, before, after, now } = batch;
    const newVersion = events.length > 0 ? createVersion(after.seq) : undefined;
    const deliveryDeadlineInMs = getDeliveryDeadline(before, after, this.timings);
    const delayDeadlineInMs = getDelayDeadline(before, after, now);
    const clearsHistory = events.some(({ type }) => type === 'history.cleared') || undefined;
    const listItem = getListItemUpdate(events, before, after);
    const options: AppendOptions = {
      sessionKey: this.keys.session,
      expectedVersion: this.cache.version,
      newVersion,
      snapshotVersion: STATE_VERSION,
      metaFields: newVersion === undefined ? undefined : getMetaFields(newVersion, events, before, after),
      listItem,
      index: listItem === undefined ? undefined : getIndexUpdate(this.keys, before, after),
      workerDeadlineInMs: getWorkerDeadline(before, after, now, this.timings),
      deliveryDeadlineInMs,
      undeliveredKey: deliveryDeadlineInMs === undefined ? undefined : this.keys.shard.undeliveredKey,
      delayDeadlineInMs,
      delayedKey: delayDeadlineInMs === undefined ? undefined : this.keys.shard.delayedKey,
      usage: getUsageUpdate(this.keys.shard, events, after),
      feed: this.feed.getFeedUpdate(this.keys, events, after),
      privateUpdate: after.usesPrivateValues && getPrivateUpdate(this.keys, batch, batch.privateValues),
      uniqueFields: batch.uniqueFields,
      isMemoryLimited: batch.memoryLimitedCommands.length > 0 || undefined,
      clearsHistory,
      keptFileIds: clearsHistory && getRetainedAttachments(after).map(({ id }) => id),
      writerId: WRITER_ID,
      requestsPriority: this.conflictCount >= CONFLICTS_BEFORE_PRIORITY || batch.requestsPriority || undefined,
      isSubscribed: this.subscription.isSubscribed,
    };
    const savesSnapshot = this.isSnapshotMissing || isSnapshotDue(before, after);
    return {
      options,
      serializedEvents: JSON.stringify(events),
      serializedSnapshot: savesSnapshot ? JSON.stringify(after) : undefined,
      files: batch.files,
    };
  }

  /**
   * After an error it is unknown whether the entry was stored, so only the identical request may be sent again.
   * Resolves to `undefined` after a permanent error, if no command of `batch` waits for the result any longer.
   */
  private async appendWithRetry(request: AppendRequest, batch: CommandBatch): Promise<AppendResult | undefined> {
    for (;;) {
      try {
        const result = await this.repository.appendEvents(this.keys, request);
        if (!batch.awaitsDurability || (await this.isResultDurable(request.options, result))) return result;
      } catch (error) {
        warnThrottled({ session: this.keys.session, err: error }, 'Redis refused a commit');
        if (isPermanentError(error)) {
          this.pendingCommands = this.pendingCommands.filter(({ isSettled }) => !isSettled);
          rejectCommands(
            this.pendingCommands.filter(({ options }) => options.failsFast),
            createRefusalError(error),
          );
          if (batch.commands.every(({ isSettled }) => isSettled)) return undefined;
        }
      }
      await this.repository.waitBeforeRetry();
    }
  }

  /** A duplicate is acknowledged too, and the append that stored its original may not be durable yet. */
  private isResultDurable(options: AppendOptions, { outcome }: AppendResult): Promise<boolean> | true {
    const { expectedVersion, newVersion = expectedVersion } = options;
    if (outcome !== 'stored' && outcome !== 'duplicate') return true;
    return this.repository.isDurable(this.keys, outcome === 'stored' ? newVersion : expectedVersion);
  }
}

function rejectCommands(commands: readonly PendingCommand[], error: unknown): void {
  for (const pending of commands) pending.reject(error);
}
