import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffDelay } from '#libs/common/backoff';
import { logger } from '#libs/common/logger';
import { RETRY_HINT } from '#libs/session';
import type { ModelEndpoint, ModelPermit, PermitDenial } from './admission.js';
import {
  isRequestError,
  isSizeError,
  RejectedHistoryError,
  RetryableModelError,
  type RequestError,
} from './models/model.js';
import type { Run } from './run.js';
import { RunDelayedError, RunFailedError } from './runtime.js';

/** A longer wait releases the run. */
export const MAX_QUICK_RETRY_DELAY_MS = 2000;
const QUICK_RETRY_BACKOFF = { initialDelayMs: 500, maxDelayMs: 1000 };
const MAX_QUICK_RETRIES = 2;
/** Bounds the attempts of one claim when they end in no delay by themselves. */
const MAX_ATTEMPTS_PER_CLAIM = 8;
/** This many HTTP 500s, each followed by a passed health check, are a rejection of the history. */
const ISOLATED_ERROR_THRESHOLD = 3;

export interface RetryPolicy {
  /** If set, the attempts after the first. */
  retries?: number;
  retryTimeoutMs: number;
}

export interface CallTarget {
  readonly endpoint: ModelEndpoint;
  /** Resolves to whether the model answers a request that has no history. */
  checkHealth?(): Promise<boolean>;
}

export interface Attempt<Target, Result> {
  /** The call's input and output. */
  estimateTokens(target: Target): number;
  /** Must report each response of the model to `permit`. */
  sendRequest(target: Target, permit: ModelPermit): Promise<Result>;
  /** If present, a rejection is followed by another attempt at the same target, which must differ. */
  recordError?(error: RequestError): void;
  /** The request has none of the history's content, so an HTTP 500 is never a rejection of the history. */
  readonly isEmpty?: boolean;
  /** Whether a rejection would be followed by a repaired request. */
  isRepairable?(): boolean;
}

/** Every request that could be prepared for the target has failed there, so none is sent. */
export interface KnownFailure {
  knownError: RequestError;
}

type PrepareAttempt<Target, Result> = (target: Target) => Promise<Attempt<Target, Result> | KnownFailure>;

/** Why an attempt got no result from a target. */
type Setback =
  | { denial: PermitDenial }
  /** `retriesAtOnce`: the gate or a health check decides what follows, so no backoff is needed. */
  | { error: RunFailedError; retriesAtOnce?: boolean; isIsolated?: true };

/**
 * Calls a run's model or its fallback, within the shared breaker and limits. After a transient error it retries a few
 * times, and then throws `RunDelayedError`, so that the run waits in the log.
 */
export class ModelCaller<Target extends CallTarget> {
  private readonly targets: Target[];
  private readonly primary?: Target;
  private failedAttemptCount: number;
  /** An attempt of this claim has failed, and none has succeeded since. */
  private hasNewFailure = false;
  private remainingQuickRetries: number;
  private readonly isolatedErrorCounts = new Map<Target, number>();

  constructor(
    private readonly run: Run,
    targets: readonly Target[],
    private readonly policy: RetryPolicy,
  ) {
    const { failedAttemptCount } = run.admission;
    this.targets = [...targets];
    this.primary = targets[0];
    this.failedAttemptCount = failedAttemptCount ?? 0;
    this.remainingQuickRetries = failedAttemptCount ? 0 : MAX_QUICK_RETRIES;
  }

  /** `prepareAttempt` is called before each request, while the run holds no permit. */
  async callModel<Result>(prepareAttempt: PrepareAttempt<Target, Result>): Promise<Result> {
    const result = await this.callTargets(this.targets, prepareAttempt);
    this.isolatedErrorCounts.clear();
    return result;
  }

  /** For a repair's trials. If the target rejects with HTTP 500, one more of those counts as a rejection. */
  callOneModel<Result>(target: Target, prepareAttempt: PrepareAttempt<Target, Result>): Promise<Result> {
    return this.callTargets([target], prepareAttempt);
  }

  private async callTargets<Result>(
    targets: readonly Target[],
    prepareAttempt: PrepareAttempt<Target, Result>,
  ): Promise<Result> {
    for (let attemptNumber = 1; ; attemptNumber++) {
      const setbacks: Setback[] = [];
      for (const target of targets) {
        const outcome = await this.callWithRepairs(target, prepareAttempt, target !== targets.at(-1));
        if ('result' in outcome) {
          this.recordSuccess(target, setbacks);
          return outcome.result;
        }
        // Only the primary's size limits end the call at once: it may yet accept what exceeds the fallback's.
        if ('error' in outcome && isSizeError(outcome.error) && target === this.primary) throw outcome.error;
        setbacks.push(outcome);
        // A configured limit asks for a queue, and not for another model.
        if ('denial' in outcome && outcome.denial.cause === 'configured-limit') break;
        // The fallback is not a way around the primary's content filter.
        if ('error' in outcome && outcome.error.code === 'content-filter' && target === this.primary) break;
      }
      await sleep(this.getQuickRetryDelay(setbacks, attemptNumber), undefined, { signal: this.run.signal });
    }
  }

  private async callWithRepairs<Result>(
    target: Target,
    prepareAttempt: PrepareAttempt<Target, Result>,
    hasFallback: boolean,
  ): Promise<{ result: Result } | Setback> {
    while (true) {
      const attempt = await prepareAttempt(target);
      if ('knownError' in attempt) return { error: attempt.knownError };
      // Repairs precede the fallback, so the cause of an HTTP 500 has to be found first.
      const precedesFallback = (): boolean => hasFallback && !!attempt.isRepairable?.();
      const outcome = await this.callTarget(target, attempt, precedesFallback);
      if (!('error' in outcome) || !attempt.recordError) return outcome;

      const { error, isIsolated } = outcome;
      if (isRequestError(error)) attempt.recordError(error);
      if (error instanceof RejectedHistoryError) continue;
      if (!isIsolated || !precedesFallback()) return outcome;
      await sleep(getRetryDelay(1, 0), undefined, { signal: this.run.signal });
    }
  }

  private async callTarget<Result>(
    target: Target,
    attempt: Attempt<Target, Result>,
    needsHealthCheck: () => boolean,
  ): Promise<{ result: Result } | Setback> {
    const { run } = this;
    const admission = await run.admission.acquirePermit(target.endpoint, () => attempt.estimateTokens(target));
    if ('cause' in admission) return { denial: admission };

    using permit = admission;
    try {
      return { result: await attempt.sendRequest(target, permit) };
    } catch (error) {
      if (!(error instanceof RunFailedError) || run.signal.aborted) throw error;
      if (error instanceof RetryableModelError)
        return await this.reportTransientError(error, target, permit, needsHealthCheck, attempt.isEmpty);
      // The model has responded, so it is not down.
      permit.reportSuccess();
      return { error };
    }
  }

  /** An HTTP 500 may be the model's or this history's. If it persists, a request without the history tells which. */
  private async reportTransientError(
    error: RetryableModelError,
    target: Target,
    permit: ModelPermit,
    needsHealthCheck: () => boolean,
    isEmptyRequest = false,
  ): Promise<Setback> {
    if (error.kind !== 'server-error') return { error, retriesAtOnce: permit.reportFailure(error) };
    const earlierErrorCount = this.isolatedErrorCounts.get(target) ?? 0;
    if (this.remainingQuickRetries > 0 && !permit.isProbe && !earlierErrorCount && !needsHealthCheck())
      return { error };

    if (!(await target.checkHealth?.())) {
      this.isolatedErrorCounts.delete(target);
      const outageError = new RetryableModelError(error.message, { retryAfterMs: error.retryAfterMs });
      return { error, retriesAtOnce: permit.reportFailure(outageError) };
    }
    permit.reportSuccess();
    if (isEmptyRequest) return { error };
    this.isolatedErrorCounts.set(target, earlierErrorCount + 1);
    if (earlierErrorCount + 1 < ISOLATED_ERROR_THRESHOLD) return { error, retriesAtOnce: true, isIsolated: true };
    const message = 'The model fails on this conversation, and answers others (HTTP 500).';
    return { error: new RejectedHistoryError(message, error.providerError) };
  }

  private recordSuccess(target: Target, setbacks: Setback[]): void {
    this.failedAttemptCount = 0;
    this.hasNewFailure = false;
    this.remainingQuickRetries = MAX_QUICK_RETRIES;
    const [setback] = setbacks;
    if (!setback || !('error' in setback)) return;

    const { message: cause, providerError } = setback.error;
    logger.warn(
      { session: this.run.sessionKey, cause, providerError, model: target.endpoint.name },
      'Another model answered',
    );
    // The run's later calls do not wait for the failing model first.
    if (setback.error instanceof RetryableModelError) this.targets.reverse();
  }

  /** Throws if the run is to fail or to be delayed instead. */
  private getQuickRetryDelay(setbacks: Setback[], attemptNumber: number): number {
    const failures = setbacks.filter((setback) => 'error' in setback);
    const failure = failures.find(({ error }) => error instanceof RetryableModelError);
    if (!failure) {
      const denials = setbacks.filter((setback) => 'denial' in setback).map(({ denial }) => denial);
      if (denials.length > 0) throw this.createQueuedDelay(denials);
      // A compaction may still resolve the fallback's overflow, whichever model was called first.
      throw (failures.find(({ error }) => isSizeError(error)) ?? failures.at(-1)!).error;
    }

    const error = failure.error as RetryableModelError;
    this.hasNewFailure = true;
    if (++this.failedAttemptCount > (this.policy.retries ?? Infinity)) {
      const summary = this.failedAttemptCount > 1 ? ` Gave up after ${this.failedAttemptCount} attempts.` : '';
      throw new RunFailedError(`${error.message}${summary} ${RETRY_HINT}.`, error.code, error.providerError);
    }
    const isLongWait = error.retryAfterMs > MAX_QUICK_RETRY_DELAY_MS;
    const retriesQuickly = failure.retriesAtOnce || (!isLongWait && this.remainingQuickRetries-- > 0);
    if (!retriesQuickly || attemptNumber >= MAX_ATTEMPTS_PER_CLAIM) throw this.createTimedDelay(error);
    // After a long `Retry-After` the gate is paused, and denies the next attempt.
    return getRetryDelay(attemptNumber, isLongWait ? 0 : error.retryAfterMs);
  }

  private createQueuedDelay(denials: PermitDenial[]): RunDelayedError {
    const isOutage = denials.every(({ cause }) => cause === 'outage');
    const isWaitingForTurn = denials.some(
      ({ cause, isResponding }) => cause === 'configured-limit' || (cause !== 'outage' && isResponding),
    );
    return new RunDelayedError({
      reason: isOutage ? 'model-unavailable' : 'rate-limit',
      isQueued: true,
      attemptCount: this.failedAttemptCount,
      timeoutMs: isWaitingForTurn && !this.hasNewFailure ? undefined : this.policy.retryTimeoutMs,
    });
  }

  private createTimedDelay(error: RetryableModelError): RunDelayedError {
    const reason = error.kind === 'rate-limit' ? 'rate-limit' : 'model-unavailable';
    const { retryAfterMs } = error;
    return new RunDelayedError(
      { reason, retryAfterMs, attemptCount: this.failedAttemptCount, timeoutMs: this.policy.retryTimeoutMs },
      error,
    );
  }
}

/** With jitter, so that runs which failed together do not retry together. */
export function getRetryDelay(attemptNumber: number, retryAfterMs: number): number {
  const backoffMs = getBackoffDelay(attemptNumber, QUICK_RETRY_BACKOFF);
  return Math.max(backoffMs / 2, retryAfterMs) + (Math.random() * backoffMs) / 2;
}
