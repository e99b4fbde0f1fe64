import type { ModelPermit, RetryableModelError } from '#libs/agent';
import { countTokens, type Usage } from '#libs/session';
import type { ModelGate } from './model-gate.js';
import type { GateReply, PermitRequest } from './model-gate.repository.js';

/** One run's right to call a model. It passes the call's outcome on to its gate. */
export class GatePermit implements ModelPermit {
  readonly isProbe: boolean;
  private hasOutcome = false;
  private isReleased = false;

  /** `grant` is absent if the gate was unrestricted, and so Redis was not asked. */
  constructor(
    readonly gate: ModelGate,
    private readonly request: PermitRequest,
    private readonly grant?: GateReply,
  ) {
    this.isProbe = grant?.isOpen ?? false;
  }

  reportSuccess(usage?: Usage): void {
    const { gate, grant, request, hasOutcome } = this;
    this.hasOutcome = true;
    gate.recordSuccess(request.id, this.isProbe);
    if (usage && grant) gate.correctUsage(grant.second, 0, countTokens(usage) - (hasOutcome ? 0 : request.tokens));
  }

  reportFailure(error: RetryableModelError): boolean {
    this.hasOutcome = true;
    return this.gate.recordFailure(this.request.id, error, this.isProbe);
  }

  pauseRequests(durationMs: number): void {
    this.gate.pauseRequests(durationMs);
  }

  /** Releases a permit that no request has used, so that it counts against no limit. */
  refundUsage(): void {
    if (this.grant) this.gate.correctUsage(this.grant.second, -1, -this.request.tokens);
    this[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.gate.releasePermit(this.isProbe && !this.hasOutcome);
  }
}
