import type { ToolRegistry } from '#libs/agent';
import { findApproval, type Approval, type ApprovalRequest, type OpenCall, type ToolResult } from '#libs/session';
import type { RunLease } from './run-lease.js';

/** Requests people's approval for a run's calls. */
export class ApprovalGate {
  constructor(
    private readonly lease: RunLease,
    private readonly tools: ToolRegistry,
  ) {}

  /** A call with a request still needs approval on a worker whose configuration does not list its tool. */
  requiresApproval({ id, name }: OpenCall): boolean {
    return this.tools.requiresApproval(name) || !!findApproval(this.lease.run, id);
  }

  /** Idempotent for one call. Resolves to the request's current state. */
  async requestApproval(request: ApprovalRequest): Promise<Approval> {
    await this.lease.appendStep({ type: 'requestApproval', request, timeoutMs: this.tools.approvalTimeoutMs });
    return findApproval(this.lease.run, request.callId)!;
  }

  /** Holds the lease until the decision, for a runtime that cannot be suspended. Resolves to whether it is approved. */
  async waitForDecision(request: ApprovalRequest): Promise<boolean> {
    const { lease } = this;
    const { seq, expiresAt } = await this.requestApproval(request);
    const getDecision = (): Approval['decision'] => {
      const approval = findApproval(lease.run, request.callId);
      // The request is removed once its call has a result, or another call has reused its id.
      return approval?.seq === seq ? approval.decision : 'cancelled';
    };

    while (!getDecision()) {
      if (Date.now() < expiresAt) await lease.waitForEvents(expiresAt - Date.now());
      else await lease.appendStep({ type: 'expireApprovals' });
    }
    await lease.confirmOwnership();
    return getDecision() === 'approved';
  }
}

export function createDenialResult({ decision, reason }: Approval): ToolResult {
  const cause = decision === 'expired' ? 'nobody approved it in time' : 'a person denied it';
  const reasonText = reason === undefined ? '' : ` Their reason: ${JSON.stringify(reason)}`;
  return { outcome: 'denied', text: `This call was not run, because ${cause}.${reasonText}` };
}
