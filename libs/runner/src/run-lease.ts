import { setMaxListeners } from 'node:events';
import type { Timings } from '#libs/config';
import type {
  CommandOptions,
  EventStore,
  LeaseRenewalService,
  SessionHandle,
  SessionWatch,
  SessionWatcher,
} from '#libs/event-store';
import { FencedError, type Claim, type RunState, type RunStep, type SessionEvent } from '#libs/session';

/** What a step stores beside the log. */
type StepData = Pick<CommandOptions, 'files' | 'privateValues'>;

/** The abort reason of a run that is to be released, so that a worker can resume it from the log. */
export class RunReleaseError extends Error {}

/** A worker's ownership of one run: its lease, its fenced appends, and the signal that aborts when it must stop. */
export class RunLease implements SessionWatcher, Disposable {
  readonly session: SessionHandle;
  /** The run's last state under this owner. */
  run!: RunState;
  /** The worker is shutting down, so the run starts no new step. */
  isDraining = false;

  private readonly watch: SessionWatch;
  private renewal?: Disposable;
  /** Present once the run is claimed. */
  private controller?: AbortController;
  private confirmedAt = 0;
  private lastQueuedStep?: Promise<unknown>;
  private nextChange?: PromiseWithResolvers<void>;
  /** The pending step may end the run. Nothing is executing then, so that end needs no abort. */
  private isAtBoundary = false;

  constructor(
    eventStore: EventStore,
    private readonly leaseRenewal: LeaseRenewalService,
    private readonly timings: Timings,
    key: string,
    readonly owner: string,
  ) {
    this.watch = eventStore.watchSession(key, this);
    this.session = this.watch.session;
  }

  get signal(): AbortSignal {
    return this.controller!.signal;
  }

  get isHeld(): boolean {
    return this.session.state.run?.owner === this.owner;
  }

  get isTakenOver(): boolean {
    const { run } = this.session.state;
    return run?.id === this.run.id && run.owner !== undefined && !this.isHeld;
  }

  /** Resolves to whether the session had work for this worker. */
  async claimRun(claim: Omit<Claim, 'owner'>): Promise<boolean> {
    this.confirmedAt = performance.now();
    // A claim that waited for a broken session would hold worker capacity. The sweeper claims it again.
    const options = { failsFast: true, requestsPriority: claim.expiredOwner !== undefined };
    await this.session.executeCommand({ type: 'claim', owner: this.owner, ...claim }, options);
    if (!this.isHeld) return false;

    this.renewal = this.leaseRenewal.holdLease(this.session.key, this.owner);
    this.controller = new AbortController();
    setMaxListeners(0, this.signal);
    this.onEvents();
    return true;
  }

  readonly appendStep = async (
    step: RunStep,
    awaitsDurability = false,
    { files, privateValues }: StepData = {},
  ): Promise<SessionEvent[]> => {
    const sentAt = performance.now();
    this.isAtBoundary = step.type === 'completeTurn' || step.type === 'finish';
    const events = await this.session.executeCommand(
      { ...step, owner: this.owner },
      { awaitsDurability, files, privateValues },
    );
    this.isAtBoundary = false;
    this.confirmedAt = sentAt;
    return events;
  };

  /** For a step that is concurrent with the runtime's steps, and so must leave `isAtBoundary` as it is. */
  appendBackgroundStep(step: RunStep): Promise<SessionEvent[]> {
    return this.session.executeCommand({ ...step, owner: this.owner });
  }

  /** Appends a step without waiting, so that it shares a commit with the next one. A failure aborts the run. */
  queueStep(step: RunStep, awaitsDurability = false, data?: StepData): void {
    this.lastQueuedStep = this.appendStep(step, awaitsDurability, data).catch((error: Error) => this.abortRun(error));
  }

  /** Resolves once the queued steps are stored, if this worker still owns the run. */
  async flushSteps(): Promise<void> {
    await this.lastQueuedStep;
    await this.confirmOwnership();
  }

  /** Call before any external effect: the process may have been suspended since its last append. */
  async confirmOwnership(): Promise<void> {
    // Within a third of the lease since an append, no other worker can have taken over.
    while (performance.now() - this.confirmedAt > this.timings.runLeaseMs / 3 && !this.signal.aborted) {
      await this.appendStep({ type: 'confirmOwnership' });
    }
    this.signal.throwIfAborted();
    if (!this.isHeld) throw new FencedError(`Run ${this.run.id} has ended or has another owner.`);
  }

  /** Resolves when the log has new events, or after `timeoutMs`. Rejects if the run is aborted. */
  async waitForEvents(timeoutMs: number): Promise<void> {
    this.signal.throwIfAborted();
    using _timer = setTimeout(() => this.notifyWaiters(), timeoutMs);
    await (this.nextChange ??= Promise.withResolvers()).promise;
    this.signal.throwIfAborted();
  }

  abortRun(reason: Error): void {
    this.controller?.abort(reason);
    this.notifyWaiters();
  }

  onEvents(): void {
    if (!this.controller) return;
    const { run } = this.session.state;
    if (run?.owner === this.owner) {
      this.run = run;
      if (run.abortReason) this.abortRun(new FencedError('The run was aborted.'));
    } else if (!this.isAtBoundary) {
      this.abortRun(new FencedError('The run has another owner.'));
    }
    this.notifyWaiters();
  }

  /** The log has lost steps that this worker has executed, so the run is resumed from the log. */
  onLogTruncated(): void {
    this.abortRun(new RunReleaseError());
  }

  [Symbol.dispose](): void {
    this.renewal?.[Symbol.dispose]();
    this.watch[Symbol.dispose]();
    if (this.nextChange) this.abortRun(new FencedError('The run has ended.'));
  }

  private notifyWaiters(): void {
    this.nextChange?.resolve();
    this.nextChange = undefined;
  }
}
