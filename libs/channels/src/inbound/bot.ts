import { sleepUnlessAborted } from '#libs/common';
import { getBackoffDelay } from '#libs/common/backoff';
import { logger } from '#libs/common/logger';
import { StorageUnavailableError } from '#libs/redis';
import { CommandRejectedError } from '#libs/session';
import type { Account } from '../account.js';
import { ChatOutlet } from '../delivery/chat-outlet.js';
import { UpdateAuthenticationError, type DeliveryError } from '../errors.js';
import type { Checkpoint, ConnectionContext, PostedUpdate } from '../platforms/platform.js';
import type { BacklogRepository } from './backlog.repository.js';
import { Inbox } from './inbox.js';
import type { UpdateIngestionService } from './update-ingestion.service.js';

const RECONNECT_BACKOFF = { initialDelayMs: 250, maxDelayMs: 30_000 };
/** A permanent error needs an operator, and Discord resets the token of a bot that logs in too often. */
const PERMANENT_ERROR_DELAY_MS = 300_000;
/** A connection that lasts this long resets the backoff. */
const STABLE_CONNECTION_MS = 60_000;

/** One running account: its connection to the platform, its inbox and its outlet. */
export class Bot {
  readonly outlet: ChatOutlet;
  private readonly inbox: Inbox;

  constructor(
    readonly account: Account,
    updateIngestion: UpdateIngestionService,
    backlogs: BacklogRepository,
  ) {
    this.outlet = new ChatOutlet(account);
    this.inbox = new Inbox(account, updateIngestion, backlogs, (address, text) =>
      this.outlet.sendDirectNotice(address, text),
    );
  }

  processBacklogs(signal: AbortSignal): Promise<void> {
    return this.inbox.backlogProcessor.processBacklogs(signal);
  }

  /** Receives updates, and reconnects with backoff, until `signal` aborts. */
  async maintainConnection(checkpoint: Checkpoint, signal: AbortSignal): Promise<void> {
    const { account, inbox } = this;
    const context: ConnectionContext = {
      checkpoint,
      signal,
      storeUpdate: (translateUpdate) => inbox.storeUpdate(translateUpdate, signal),
    };
    for (let failureCount = 1; !signal.aborted; failureCount++) {
      const startedAt = performance.now();
      const failure = await account
        .callPlatform((platform) => platform.receiveUpdates(context))
        .catch((error: DeliveryError) => error);
      if (signal.aborted) return;

      if (performance.now() - startedAt > STABLE_CONNECTION_MS) failureCount = 1;
      const backoffMs = failure?.isPermanent
        ? PERMANENT_ERROR_DELAY_MS
        : getBackoffDelay(failureCount, RECONNECT_BACKOFF);
      const retryInMs = Math.max(backoffMs, failure?.retryAfterMs ?? 0);
      if (failure)
        logger.error({ outlet: account.name, cause: failure.message, retryInMs }, 'The bot is not connected');
      await sleepUnlessAborted(retryInMs, signal);
    }
  }

  /** Returns the response body. Any replica may call it, not only the leader. */
  async handlePostedUpdate(request: PostedUpdate): Promise<string | Response | void> {
    const { account, inbox } = this;
    try {
      return await account.platform.handlePostedUpdate!(request, (translateUpdate) =>
        inbox.storeUpdate(translateUpdate),
      );
    } catch (error) {
      const isSafeToExpose =
        error instanceof UpdateAuthenticationError ||
        error instanceof CommandRejectedError ||
        error instanceof StorageUnavailableError;
      if (isSafeToExpose) throw error;
      const { message } = account.sanitizeError(error);
      logger.warn({ outlet: account.name, cause: message }, 'Could not process a posted update');
      throw new StorageUnavailableError('The bot cannot process updates now.');
    }
  }
}
