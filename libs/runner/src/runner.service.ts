import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { AgentRegistry } from '#libs/agent';
import { waitAtMost } from '#libs/common';
import { logger } from '#libs/common/logger';
import { Config, Timings } from '#libs/config';
import {
  EventStore,
  HistoryService,
  LeaseRenewalService,
  PrivateValueRepository,
  TokenBudgetService,
  type SessionHandle,
} from '#libs/event-store';
import { isPermanentError, SHUTDOWN_WRITE_TIMEOUT_MS, type WorkerEntry } from '#libs/redis';
import { NEW_RUN_PRIORITY_OFFSET, RUN_SCHEDULER, SchedulerRepository, TenantScheduler } from '#libs/scheduler';
import { getTenant, getWaitStartTime, hasDueWork, type Claim, type CrashAttribution } from '#libs/session';
import { SteeringService } from '#libs/steering';
import { ActiveRun, type RunDependencies } from './active-run.js';
import { CrashIsolationService } from './crash-isolation.service.js';
import type { GatePermit } from './model-gate/gate-permit.js';
import type { GateHost } from './model-gate/model-gate.js';
import { ModelGateRegistry, type ModelStatus } from './model-gate/model-gate-registry.js';
import { getGateEntry, ModelGateRepository, type PermitRequest } from './model-gate/model-gate.repository.js';
import { RunAdmission } from './model-gate/run-admission.js';
import { RunLease } from './run-lease.js';

interface ClaimOptions extends Omit<Claim, 'owner' | 'runId'> {
  /** A model's queue has reached the session, and grants its run this permit. */
  permit?: GatePermit;
}

/** This worker's runs. It claims a session when that session's turn comes, and the log decides whether it has work. */
@Injectable()
export class RunnerService extends EventEmitter<{ draining: [] }> implements GateHost, OnModuleInit, OnModuleDestroy {
  readonly workerId = randomUUID().slice(0, 13);
  readonly ownerPrefix = `${this.workerId}.`;
  /** A run holds a slot from its claim until it ends or is released. */
  readonly scheduler: TenantScheduler;
  private readonly dependencies: RunDependencies;
  private readonly activeRuns = new Set<ActiveRun>();
  private readonly gates: ModelGateRegistry;
  /** By session. Each is held only until the scheduler has replied whether its run can resume now. */
  private readonly reservedPermits = new Map<string, GatePermit>();
  /** A claim may originate in another run's step, whose asynchronous context libraries such as LangChain would inherit. */
  private readonly runInRootContext = AsyncLocalStorage.snapshot();
  private claimCount = 0;

  constructor(
    private readonly eventStore: EventStore,
    private readonly leaseRenewal: LeaseRenewalService,
    private readonly agents: AgentRegistry,
    private readonly config: Config,
    private readonly timings: Timings,
    historyService: HistoryService,
    privateValues: PrivateValueRepository,
    tokenBudget: TokenBudgetService,
    steering: SteeringService,
    crashIsolation: CrashIsolationService,
    gateRepository: ModelGateRepository,
    schedulerRepository: SchedulerRepository,
  ) {
    super();
    this.dependencies = {
      config,
      timings,
      eventStore,
      historyService,
      privateValues,
      tokenBudget,
      steering,
      crashIsolation,
    };
    this.gates = new ModelGateRegistry(agents.getEndpoints(), gateRepository, this);
    this.scheduler = new TenantScheduler(
      {
        name: RUN_SCHEDULER,
        capacity: config.worker.concurrency,
        onGrant: (key, slot) => this.claimDequeuedSession(key, slot),
      },
      schedulerRepository,
      timings,
    );
  }

  onModuleInit(): Promise<void> {
    this.scheduler.startPolling();
    return this.gates.startPolling(this.timings.leaseRenewalIntervalMs);
  }

  get leaseMs(): number {
    return this.timings.runLeaseMs;
  }

  getModelStatuses(): ModelStatus[] {
    return this.gates.getModelStatuses();
  }

  /** Where its tenants' slots and its models' permits are on record. */
  getWorkerEntries(): WorkerEntry[] {
    const gateEntries = this.agents.getEndpoints().map(({ id }) => getGateEntry(id, this.workerId));
    return [this.scheduler.getWorkerEntry(), ...gateEntries];
  }

  getLoad(): { id: string; runs: number; capacity: number } {
    return { id: this.workerId, runs: this.activeRuns.size, capacity: this.config.worker.concurrency };
  }

  /** A model can call any name, so only a configured tool's name may label a metric or a span. */
  getToolLabel(agentName: string, toolName: string): string {
    const specs = this.agents.getAgent(agentName).tools.getSpecs(undefined);
    return specs.some(({ name }) => name === toolName) ? toolName : '(other)';
  }

  canStartNow(tenant: string): boolean {
    return this.scheduler.canStartNow && !this.hasConcurrencyLimit(tenant);
  }

  /**
   * Starts or resumes the session's run, unless it must wait for its turn. The claim is enqueued synchronously.
   * Resolves with a current state once that is decided, not when the run ends.
   */
  async claimSession(key: string): Promise<SessionHandle> {
    const { scheduler, hasConcurrencyLimit: excludesTenant } = this;
    if (scheduler.canStartNow) return await this.claimInSlot(key, scheduler.acquireSlot(), { excludesTenant });
    const session = this.eventStore.getSession(key);
    await session.refreshState({ failsFast: true }).catch((error: unknown) => logClaimError(key, error));
    return session;
  }

  /** Resolves once the session waits for its turn. */
  enqueueSession({ key, state }: SessionHandle): Promise<void> {
    const priority = state.run?.startedAt ?? NEW_RUN_PRIORITY_OFFSET + getWaitStartTime(state);
    return this.enqueueEntry(key, getTenant(state), priority);
  }

  async resumeDelayedRun({ id: key, tenant, priority }: PermitRequest, permit: GatePermit): Promise<void> {
    this.reservedPermits.get(key)?.refundUsage();
    this.reservedPermits.set(key, permit);
    if (this.canStartNow(tenant)) await this.claimDequeuedSession(key, this.scheduler.acquireSlot());
    else await this.enqueueEntry(key, tenant, priority);
    this.takeReservedPermit(key)?.refundUsage();
  }

  /** The run has had its turn, and its previous owner's slot still counts against its tenant's concurrency. */
  takeOverRun(key: string, expiredOwner: string, attribution?: CrashAttribution): void {
    void this.claimInSlot(key, this.scheduler.acquireSlot(), { expiredOwner, attribution });
  }

  /** Takes no more work, and waits until every run has ended or been released to another worker. */
  async onModuleDestroy(): Promise<void> {
    // Polling renews the permits and slots of the runs that are draining.
    using _gates = this.gates;
    using _scheduler = this.scheduler;
    const drained = this.scheduler.drainSlots();
    this.emit('draining');
    for (const run of this.activeRuns) run.startDraining();
    await waitAtMost(this.config.worker.shutdownGraceMs + SHUTDOWN_WRITE_TIMEOUT_MS, drained);
  }

  private readonly hasConcurrencyLimit = (tenant: string): boolean =>
    this.config.tenants(tenant).concurrency !== undefined;

  private enqueueEntry(id: string, tenant: string, priority: number): Promise<void> {
    const { weight, concurrency } = this.config.tenants(tenant);
    return this.scheduler.enqueueEntry({ id, tenant, priority, step: 1 / weight, concurrency });
  }

  private takeReservedPermit(key: string): GatePermit | undefined {
    const permit = this.reservedPermits.get(key);
    this.reservedPermits.delete(key);
    return permit;
  }

  /** Resolves to whether the session no longer waits for a worker. */
  private async claimDequeuedSession(key: string, slot: DisposableStack): Promise<boolean> {
    const { state } = await this.claimInSlot(key, slot, { isDequeued: true, permit: this.takeReservedPermit(key) });
    return !hasDueWork(state, Date.now());
  }

  private async claimInSlot(
    key: string,
    slot: DisposableStack,
    { permit, ...claim }: ClaimOptions,
  ): Promise<SessionHandle> {
    const owner = `${this.ownerPrefix}${++this.claimCount}`;
    const lease = slot.use(new RunLease(this.eventStore, this.leaseRenewal, this.timings, key, owner));
    const admission = slot.use(new RunAdmission(lease, this.gates, this.config, permit));
    const isClaimed = await lease
      .claimRun({ ...claim, runId: randomUUID() })
      .catch((error: unknown) => logClaimError(key, error));

    if (isClaimed) {
      const tenant = getTenant(lease.session.state);
      if (claim.expiredOwner && this.hasConcurrencyLimit(tenant)) this.scheduler.assignSlot(slot, tenant);
      void this.runInRootContext(() => this.executeRun(lease, admission).then(() => slot.dispose()));
    } else {
      slot.dispose();
    }
    return lease.session;
  }

  private async executeRun(lease: RunLease, admission: RunAdmission): Promise<void> {
    const run = new ActiveRun(lease, this.agents.getAgent(lease.session.state.agent), admission, this.dependencies);
    this.activeRuns.add(run);
    if (this.scheduler.isDraining) run.startDraining();
    await run.executeRun();
    this.activeRuns.delete(run);
    // The new owner reports its slot only after the take-over, so until then this slot must count for it.
    if (lease.isTakenOver && this.hasConcurrencyLimit(getTenant(lease.session.state))) await sleep(this.leaseMs);
  }
}

function logClaimError(key: string, error: unknown): void {
  // The command handler has logged a permanent error.
  if (!isPermanentError(error)) logger.error({ session: key, err: error }, 'Could not claim a session');
}
