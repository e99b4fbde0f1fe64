import { DelayedError, UnrecoverableError, type Job } from 'bullmq';
import { logger } from '#libs/common/logger';
import type { SessionHandle } from '#libs/event-store';
import { FencedError, getDueDeliveries, getTenant, type Delivery, type DeliveryReport } from '#libs/session';
import { DeliveryError } from '../errors.js';
import { getDeliveryId, type DeliveryJobData } from './delivery-jobs.js';
import type { DeliveryPayload, Outlet } from './outlet.js';
import { getRetryDelayMs } from './retry-delay.js';

/** A delivery gets this many attempts even if `giveUpAfterMs` passed while steerq itself was down. */
const MIN_ATTEMPTS = 3;

/** One attempt at one delivery. The job's outcome only mirrors the log, for Bull Board. */
export class DeliveryAttempt {
  private hasProgressed = false;

  constructor(
    private readonly job: Job<DeliveryJobData>,
    private readonly session: SessionHandle,
    private readonly outlet: Outlet,
    private readonly giveUpAfterMs: number,
    private readonly readAttachment: DeliveryPayload['readAttachment'],
  ) {}

  async processJob(signal: AbortSignal): Promise<void> {
    const { job, session } = this;
    // Otherwise a failover could lose a reply that was sent, and the model would write another.
    await session.refreshState({ awaitsDurability: true });
    try {
      if (job.data.failureSeq !== undefined) await this.recordManualRetry();
      const delivery = getDueDeliveries(session.state).find(({ seq }) => seq === job.data.seq);
      if (delivery) {
        await this.sendParts(delivery, signal).catch((error: unknown) => this.handleFailure(delivery, error, signal));
      }
    } catch (error) {
      if (!(error instanceof FencedError)) throw error;
    }

    const failure = this.findRecordedFailure();
    if (!failure) return;
    await job.updateData({ ...job.data, failureSeq: failure.seq });
    throw new UnrecoverableError(failure.reason);
  }

  private findRecordedFailure(): Delivery['failure'] {
    return this.session.state.outbox?.failed.find(({ seq }) => seq === this.job.data.seq)?.failure;
  }

  private async recordManualRetry(): Promise<void> {
    const { job, session } = this;
    const failure = this.findRecordedFailure();
    if (failure?.seq === job.data.failureSeq) {
      await this.appendReport({ type: 'delivery.retried', deliverySeq: job.data.seq! });
    } else if (!failure && !session.state.outbox?.pending.some(({ seq }) => seq === job.data.seq)) {
      throw new UnrecoverableError('The session no longer holds this delivery, so it cannot be retried.');
    }
    await job.updateData({ ...job.data, failureSeq: undefined });
  }

  /** Each part is recorded before the next is sent, so a crash repeats at most one. */
  private async sendParts(delivery: Delivery, signal: AbortSignal): Promise<void> {
    const { key, state } = this.session;
    const deliverySeq = delivery.seq;
    const partSenders = this.outlet.createPartSenders({
      ...delivery,
      session: key,
      tenant: getTenant(state),
      id: getDeliveryId(key, delivery),
      readAttachment: this.readAttachment,
    });
    for (let partsSent = delivery.partsSent; partsSent < partSenders.length; partsSent++) {
      if (partsSent > delivery.partsSent) {
        await this.appendReport({ type: 'delivery.progressed', deliverySeq, partsSent });
        this.hasProgressed = true;
      }
      signal.throwIfAborted();
      await partSenders[partsSent]!(signal);
    }
    await this.appendReport({ type: 'delivery.completed', deliverySeq });
  }

  /** Either throws, so that BullMQ retries the job, or records that the delivery has failed. */
  private async handleFailure(delivery: Delivery, error: unknown, signal: AbortSignal): Promise<void> {
    const { seq, since, via, delayReason } = delivery;
    if (error instanceof FencedError || signal.aborted) throw error;
    const logFields = { session: this.session.key, outlet: via, seq };
    if (!(error instanceof DeliveryError)) {
      logger.error({ ...logFields, err: error }, 'A delivery attempt threw an unexpected error');
    }
    const cause =
      error instanceof DeliveryError ? error : new DeliveryError("An internal error. The server's log has it.");

    // A long reply is rate-limited every few parts. That must neither count as an attempt nor increase the backoff.
    if (this.hasProgressed && !cause.isPermanent) {
      await this.job.moveToDelayed(Date.now() + getRetryDelayMs(1, cause), this.job.token);
      throw new DelayedError();
    }
    const attemptCount = this.job.attemptsMade + 1;
    const isExpired = attemptCount >= MIN_ATTEMPTS && Date.now() >= since + this.giveUpAfterMs;
    if (!cause.isPermanent && !isExpired) {
      if (attemptCount === 1 && !cause.retryAfterMs) {
        logger.warn({ ...logFields, cause: cause.message }, 'Retrying a delivery');
      }
      // A short rate limit is routine, and only the first reason is recorded, so an outage does not grow the log.
      if (delayReason === undefined && (!cause.retryAfterMs || attemptCount >= MIN_ATTEMPTS))
        await this.appendReport({ type: 'delivery.delayed', deliverySeq: seq, reason: cause.message });
      throw cause;
    }
    logger.warn({ ...logFields, cause: cause.message }, 'A delivery failed');
    await this.appendReport({ type: 'delivery.failed', deliverySeq: seq, reason: cause.message });
  }

  private async appendReport(report: DeliveryReport): Promise<void> {
    await this.session.executeCommand({ type: 'report', report }, { awaitsDurability: true });
  }
}
