import { hash } from 'node:crypto';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { attemptTranscription } from '#libs/agent';
import { runPeriodically, waitAtMost } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Config, Timings } from '#libs/config';
import { DeadlineIndex, EventStore, SessionQueryService, type SessionHandle } from '#libs/event-store';
import { RedisConnections } from '#libs/redis';
import { SchedulerRepository, TenantScheduler } from '#libs/scheduler';
import {
  getNextTranscription,
  getTenant,
  getTranscriptionDueTime,
  isAudio,
  type TranscriptionResult,
  type WaitingMessage,
} from '#libs/session';

const LOCK_KEY_PREFIX = 'steerq:transcription-lock:';
const RENEWALS_PER_LEASE = 4;
/** A longer queue is checked less often, so that the cost per second is constant. */
const RECHECK_DELAY_PER_SESSION_MS = 5;

const NOT_CONFIGURED: TranscriptionResult = { outcome: 'failed', reason: 'Transcription is not configured.' };
const AUDIO_DELETED: TranscriptionResult = { outcome: 'failed', reason: 'Its audio has been deleted.' };

/** Transcribes sessions' audio in slots of its own, so that a slow endpoint delays no job and no run. */
@Injectable()
export class TranscriptionService implements OnModuleInit, OnModuleDestroy {
  private readonly scheduler?: TenantScheduler;
  private readonly shutdown = new AbortController();

  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly deadlines: DeadlineIndex,
    private readonly redis: RedisConnections,
    private readonly config: Config,
    private readonly timings: Timings,
    schedulerRepository: SchedulerRepository,
  ) {
    if (!config.transcription) return;
    const onGrant = async (key: string, slot: DisposableStack): Promise<boolean> => {
      void this.transcribeNext(key)
        .catch((error: unknown) => warnThrottled({ session: key, err: error }, 'Could not transcribe a message'))
        .finally(() => slot.dispose());
      return true;
    };
    const options = { name: 'transcriptions', capacity: config.transcription.concurrency, onGrant };
    this.scheduler = new TenantScheduler(options, schedulerRepository, timings);
  }

  /** How soon a transcription that is due is enqueued again, in case its worker has crashed. */
  get recheckDelayMs(): number {
    return this.timings.runLeaseMs + (this.scheduler?.waitingCount ?? 0) * RECHECK_DELAY_PER_SESSION_MS;
  }

  onModuleInit(): void {
    this.scheduler?.startPolling();
  }

  async onModuleDestroy(): Promise<void> {
    using scheduler = this.scheduler;
    if (scheduler) await waitAtMost(this.timings.modelCallGraceMs, scheduler.drainSlots());
    this.shutdown.abort();
  }

  /** Resolves once the session's next transcription waits for its tenant's turn. */
  async enqueueSession(session: SessionHandle): Promise<void> {
    const { key, keys, state, version } = session;
    const message = getNextTranscription(state)!;
    if (!this.scheduler) return this.reportResult(key, message, NOT_CONFIGURED);

    const tenant = getTenant(state);
    await this.scheduler.enqueueEntry({
      id: key,
      tenant,
      priority: message.at,
      step: 1 / this.config.tenants(tenant).weight,
    });
    // Otherwise every sweep would list the session. A running session's deadline is its lease.
    if (!state.run?.owner) await this.deadlines.postponeDeadline(keys, version, this.recheckDelayMs);
  }

  private async transcribeNext(key: string): Promise<void> {
    const session = this.eventStore.getSession(key);
    const message = await this.findDueMessage(session);
    if (!message) return;
    await using resources = new AsyncDisposableStack();
    const signal = await this.tryAcquireLock(key, message, resources);
    // The lock's previous holder may have reported since the last read.
    if (!signal || (await this.findDueMessage(session))?.id !== message.id) return;
    try {
      await this.reportResult(key, message, await this.transcribeMessage(key, message, signal));
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  private async findDueMessage(session: SessionHandle): Promise<WaitingMessage | undefined> {
    await session.refreshStateWithTimeout();
    return getTranscriptionDueTime(session.state) <= Date.now() ? getNextTranscription(session.state) : undefined;
  }

  /**
   * The lock only avoids a duplicate request, so it needs no fence: the log accepts one transcript.
   * The signal aborts on shutdown, or once the message no longer waits.
   */
  private async tryAcquireLock(
    key: string,
    { id }: WaitingMessage,
    resources: AsyncDisposableStack,
  ): Promise<AbortSignal | undefined> {
    const { commands } = this.redis;
    const { runLeaseMs } = this.timings;
    const lockKey = LOCK_KEY_PREFIX + hash('sha256', JSON.stringify([key, id]), 'base64url');
    if (!(await this.redis.runWithTimeout(() => commands.set(lockKey, '', 'PX', runLeaseMs, 'NX')))) return undefined;
    resources.defer(async () => {
      await this.redis.runWithTimeout(() => commands.del(lockKey));
    });

    const controller = resources.adopt(new AbortController(), (adopted) => adopted.abort());
    const signal = AbortSignal.any([controller.signal, this.shutdown.signal]);
    const renewLock = async (): Promise<void> => {
      const session = this.eventStore.getSession(key);
      await Promise.all([commands.pexpire(lockKey, runLeaseMs), session.refreshStateWithTimeout()]);
      if (getNextTranscription(session.state)?.id !== id) controller.abort();
    };
    void runPeriodically(runLeaseMs / RENEWALS_PER_LEASE, signal, () => renewLock().catch(() => {}));
    return signal;
  }

  private async transcribeMessage(
    key: string,
    { attachments = [], transcriptionDelay }: WaitingMessage,
    signal: AbortSignal,
  ): Promise<TranscriptionResult> {
    const audioFiles = [];
    for (const { id, mediaType } of attachments.filter(isAudio)) {
      const data = await this.queries.getAttachment(key, id);
      if (!data) return AUDIO_DELETED;
      audioFiles.push({ mediaType, data });
    }
    const attemptNumber = (transcriptionDelay?.attemptCount ?? 0) + 1;
    return attemptTranscription(this.config.transcription!, audioFiles, attemptNumber, signal);
  }

  private async reportResult(key: string, message: WaitingMessage, result: TranscriptionResult): Promise<void> {
    await this.eventStore.getSession(key).executeCommand({ type: 'reportTranscription', report: { message, result } });
  }
}
