import type { ModelAdmission, ModelEndpoint, ModelPermit, PermitDenial } from '#libs/agent';
import type { Config } from '#libs/config';
import { getTenant } from '#libs/session';
import type { RunLease } from '../run-lease.js';
import { GatePermit } from './gate-permit.js';
import type { ModelGate } from './model-gate.js';
import type { ModelGateRegistry } from './model-gate-registry.js';
import type { PermitRequest } from './model-gate.repository.js';

/** One run's access to the gates of its models. */
export class RunAdmission implements ModelAdmission, Disposable {
  private readonly deniedRequests = new Map<ModelGate, PermitRequest>();

  /** `reservedPermit` is the one that the run was resumed with. */
  constructor(
    private readonly lease: RunLease,
    private readonly gates: ModelGateRegistry,
    private readonly config: Config,
    private reservedPermit?: GatePermit,
  ) {}

  get failedAttemptCount(): number | undefined {
    return this.lease.run.delay?.attemptCount;
  }

  async acquirePermit(endpoint: ModelEndpoint, estimateTokens: () => number): Promise<ModelPermit | PermitDenial> {
    const { lease, reservedPermit } = this;
    const gate = this.gates.getGate(endpoint);
    if (reservedPermit?.gate === gate) {
      this.reservedPermit = undefined;
      return reservedPermit;
    }

    const tokens = gate.endpoint.limits.tokensPerMinute ? Math.ceil(estimateTokens()) : 0;
    const tenant = getTenant(lease.session.state);
    const step = Math.max(1, tokens) / this.config.tenants(tenant).weight;
    const request = { id: lease.session.key, tenant, priority: lease.run.startedAt, step, tokens };
    const acquisition = gate.acquirePermit(request, lease.signal);
    const result = await acquisition;
    if (!(result instanceof GatePermit)) {
      this.deniedRequests.set(gate, request);
      return result;
    }
    this.deniedRequests.delete(gate);
    this[Symbol.dispose]();
    if (result !== acquisition) await this.confirmOwnership(result);
    return result;
  }

  async reserveDeniedRequests(): Promise<void> {
    await Promise.all(this.deniedRequests.entries().map(([gate, request]) => gate.reserveRequest(request)));
  }

  /** Queues the run at each gate that denied it. */
  enqueueDeniedRequests(): void {
    for (const [gate, request] of this.deniedRequests) gate.enqueueRequest(request);
  }

  [Symbol.dispose](): void {
    this.reservedPermit?.refundUsage();
    this.reservedPermit = undefined;
  }

  /** The wait for Redis may have outlasted the lease. */
  private async confirmOwnership(permit: GatePermit): Promise<void> {
    using cleanupOnError = new DisposableStack();
    cleanupOnError.use(permit);
    await this.lease.confirmOwnership();
    cleanupOnError.move();
  }
}
