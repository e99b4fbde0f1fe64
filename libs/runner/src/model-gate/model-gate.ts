import { addAbortListener } from 'node:events';
import { MAX_QUICK_RETRY_DELAY_MS, type ModelEndpoint, type PermitDenial, type RetryableModelError } from '#libs/agent';
import { CoalescedTask } from '#libs/common';
import { logger } from '#libs/common/logger';
import { warnThrottled } from '#libs/common/throttled-log';
import { isPermanentError } from '#libs/redis';
import type { TenantScheduler } from '#libs/scheduler';
import { FailureDetector } from './failure-detector.js';
import { GatePermit } from './gate-permit.js';
import type { GateChanges, GateReply, ModelGateRepository, PermitRequest } from './model-gate.repository.js';

const MAX_PAUSE_MS = 300_000;
const MAX_RESUMES_PER_REPORT = 256;

/** The worker that a gate belongs to. */
export interface GateHost {
  readonly workerId: string;
  readonly leaseMs: number;
  readonly scheduler: Pick<TenantScheduler, 'freeCapacity' | 'isDraining'>;
  /** Resumes the session's delayed run with `permit`, or releases that and queues the run for a worker. */
  resumeDelayedRun(request: PermitRequest, permit: GatePermit): Promise<void>;
}

interface PendingRequest {
  request: PermitRequest;
  signal: AbortSignal;
  resolve: (result: GatePermit | PermitDenial) => void;
}

const createChanges = (): GateChanges => ({
  successCount: 0,
  pauseMs: 0,
  usageCorrections: [],
  delayedRequests: [],
  reservedRequests: [],
  resumedSessions: [],
});

/**
 * One worker's side of a model's circuit breaker and limits. While the model is unrestricted and has no configured
 * limit, it only counts permits. Otherwise it reports to Redis, with one report in flight that covers all its runs.
 */
export class ModelGate {
  lastReply?: GateReply;
  private readonly hasLimits: boolean;
  private readonly detector = new FailureDetector();
  private readonly pendingRequests: PendingRequest[] = [];
  private readonly reports = new CoalescedTask(() => this.reportChanges());
  private changes = createChanges();
  private permitCount = 0;
  private isRestricted = false;

  constructor(
    readonly endpoint: ModelEndpoint,
    private readonly repository: ModelGateRepository,
    private readonly host: GateHost,
  ) {
    this.hasLimits = Object.keys(endpoint.limits).length > 0;
  }

  private get usesRedis(): boolean {
    return this.isRestricted || this.hasLimits;
  }

  acquirePermit(request: PermitRequest, signal: AbortSignal): GatePermit | Promise<GatePermit | PermitDenial> {
    return this.usesRedis ? this.waitForDecision(request, signal) : this.createPermit(request);
  }

  /** Resolves once the request will enter the queue even if this worker crashes before `enqueueRequest`. */
  reserveRequest(request: PermitRequest): Promise<void> {
    this.changes.reservedRequests.push(request);
    return this.reports.waitForRun();
  }

  /** Some worker resumes the session's delayed run when its turn comes. */
  enqueueRequest(request: PermitRequest): void {
    this.changes.delayedRequests.push(request);
    this.restrictModel();
  }

  /** Finds other workers' restrictions, renews this one's permits, and takes those that time alone has made free. */
  async pollState(): Promise<void> {
    const hasWork = this.isRestricted || (this.hasLimits && this.permitCount > 0);
    if (hasWork || (await this.repository.isRestricted(this.endpoint.id))) this.restrictModel();
  }

  recordSuccess(sessionKey: string, isProbe: boolean): void {
    this.detector.recordSuccess(sessionKey);
    if (!this.usesRedis) return;
    this.changes.successCount++;
    if (isProbe) this.changes.closesBreaker = true;
    this.reports.requestRun();
  }

  /** Returns whether the failure restricts the whole model. */
  recordFailure(sessionKey: string, { kind, retryAfterMs }: RetryableModelError, isProbe: boolean): boolean {
    if (kind === 'rate-limit' && !isProbe) {
      if (!this.detector.recordRefusal(sessionKey)) return false;
      this.changes.isRefused = true;
    } else if (!isProbe) {
      if (kind !== 'outage' || !this.detector.recordError(sessionKey, this.permitCount)) return false;
      this.changes.opensBreaker = true;
    }
    // A shorter wait is left to the one run, or a provider that limits concurrency would stand idle after each refusal.
    if (retryAfterMs > MAX_QUICK_RETRY_DELAY_MS) this.pauseRequests(retryAfterMs);
    this.restrictModel();
    return true;
  }

  pauseRequests(durationMs: number): void {
    this.changes.pauseMs = Math.min(Math.max(this.changes.pauseMs, durationMs), MAX_PAUSE_MS);
    this.restrictModel();
  }

  correctUsage(second: number, requests: number, tokens: number): void {
    if (this.hasLimits) this.changes.usageCorrections.push({ second, requests, tokens });
  }

  releasePermit(isUnusedProbe: boolean): void {
    this.permitCount--;
    if (isUnusedProbe) this.changes.returnsProbe = true;
    if (this.usesRedis) this.reports.requestRun();
  }

  private async waitForDecision(request: PermitRequest, signal: AbortSignal): Promise<GatePermit | PermitDenial> {
    const { promise, resolve, reject } = Promise.withResolvers<GatePermit | PermitDenial>();
    using _listener = addAbortListener(signal, () => reject(signal.reason));
    this.pendingRequests.push({ request, signal, resolve });
    this.reports.requestRun();
    return await promise;
  }

  private createPermit(request: PermitRequest, grant?: GateReply): GatePermit {
    this.permitCount++;
    return new GatePermit(this, request, grant);
  }

  private restrictModel(): void {
    this.isRestricted = true;
    this.reports.requestRun();
  }

  private async reportChanges(): Promise<void> {
    const pendingRequests = this.pendingRequests.splice(0).sort((a, b) => a.request.priority - b.request.priority);
    this.applyReply(await this.sendReport(pendingRequests.map(({ request }) => request)), pendingRequests);
  }

  private async sendReport(requests: PermitRequest[]): Promise<GateReply> {
    const { endpoint, host, changes } = this;
    this.changes = createChanges();
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.repository.sendReport(endpoint.id, {
          ...changes,
          workerId: host.workerId,
          permitCount: this.permitCount,
          leaseMs: host.leaseMs,
          limits: endpoint.limits,
          requests,
          resumeCapacity: this.getResumeCapacity(),
        });
      } catch (error) {
        if (isPermanentError(error))
          warnThrottled({ err: error }, "Redis refused to update a model's limits; retrying");
        else if (attempt === 1)
          logger.debug({ model: endpoint.name, err: error }, "Could not update a model's limits; retrying");
        await this.repository.waitBeforeRetry();
      }
    }
  }

  /** A full worker passes runs on to the scheduler, or they would wait for as long as every worker is full. */
  private getResumeCapacity(): number {
    const { freeCapacity, isDraining } = this.host.scheduler;
    const minCapacity = isDraining || this.lastReply?.isOpen ? 0 : 1;
    return Math.min(Math.max(freeCapacity, minCapacity), MAX_RESUMES_PER_REPORT);
  }

  private applyReply(reply: GateReply, pendingRequests: PendingRequest[]): void {
    const { grantedCount, denialCause, isResponding, dequeuedRequests = [] } = reply;
    this.logTransition(reply);
    this.lastReply = reply;
    // A failure since the report was sent has restricted the model anew.
    this.isRestricted = reply.isRestricted || (this.isRestricted && this.reports.isRequested);

    pendingRequests.forEach(({ request, signal, resolve }, index) => {
      if (index >= grantedCount) resolve({ cause: denialCause!, isResponding });
      else if (signal.aborted) this.createPermit(request, reply).refundUsage();
      else resolve(this.createPermit(request, reply));
    });
    for (const request of dequeuedRequests) {
      void this.host.resumeDelayedRun(request, this.createPermit(request, reply)).then(() => {
        this.changes.resumedSessions.push(request.id);
        if (dequeuedRequests.length === MAX_RESUMES_PER_REPORT) this.reports.requestRun();
      });
    }
  }

  private logTransition({ isOpen }: GateReply): void {
    const model = this.endpoint.name;
    if (isOpen && !this.lastReply?.isOpen) logger.warn({ model }, "A model's circuit breaker is open");
    if (!isOpen && this.lastReply?.isOpen) logger.info({ model }, "A model's circuit breaker is closed");
  }
}
