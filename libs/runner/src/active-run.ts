import {
  RunDelayedError,
  RunFailedError,
  type Run,
  type RunHistory,
  type PrivateContexts,
  type RunnableAgent,
  type SteeringOffers,
  type ComputeInstructions,
  type ToolSpec,
} from '#libs/agent';
import { waitAtMost } from '#libs/common';
import { logger } from '#libs/common/logger';
import { createEventPolicy, type Config, type Timings } from '#libs/config';
import type { EventStore, HistoryService, PrivateValueRepository, TokenBudgetService } from '#libs/event-store';
import { FencedError, getRunSenders, INSTRUCTIONS_FIELD, RETRY_HINT } from '#libs/session';
import type { ApprovalRequest, FinalStep, Route, Sender, SessionEvent, Task, ToolGrant } from '#libs/session';
import type { SteeringService } from '#libs/steering';
import { ApprovalGate } from './approval-gate.js';
import type { CrashIsolationService } from './crash-isolation.service.js';
import { LeasedHistory } from './leased-history.js';
import type { RunAdmission } from './model-gate/run-admission.js';
import { PrivateContextReader } from './private-context-reader.js';
import { RunReleaseError, type RunLease } from './run-lease.js';
import { RunTimeout } from './run-timeout.js';
import { TaskReporter } from './task-reporter.js';
import { ToolExecutor } from './tool-executor.js';
import { TurnRecorder } from './turn-recorder.js';

export interface RunDependencies {
  config: Config;
  timings: Timings;
  eventStore: EventStore;
  historyService: HistoryService;
  privateValues: PrivateValueRepository;
  tokenBudget: TokenBudgetService;
  steering: SteeringService;
  crashIsolation: CrashIsolationService;
}

/** A run on this worker, from its claim until it ends or is released. */
export class ActiveRun implements Run {
  readonly id: string;
  readonly sessionKey: string;
  readonly route?: Route;
  readonly grant: ToolGrant;
  readonly task?: Task;
  readonly signal: AbortSignal;
  readonly tools: readonly ToolSpec[];
  readonly history: RunHistory;
  readonly steps: TurnRecorder;
  readonly offers: SteeringOffers;
  instructions?: string;
  private readonly privateContexts: PrivateContextReader;
  private readonly timeout: RunTimeout;
  private readonly approvalGate: ApprovalGate;
  /** Present while the session does a task's work. */
  private readonly taskReporter?: TaskReporter;

  constructor(
    private readonly lease: RunLease,
    private readonly agent: RunnableAgent,
    readonly admission: RunAdmission,
    private readonly dependencies: RunDependencies,
  ) {
    const { run, session, signal } = lease;
    const { config, eventStore, historyService, steering, crashIsolation } = dependencies;
    const { runMs } = config.limits;
    const toolRegistry = agent.tools;

    this.id = run.id;
    this.sessionKey = session.key;
    this.route = run.route;
    this.grant = run.tools;
    this.task = run.task;
    this.signal = signal;
    this.tools = toolRegistry.getSpecs(run.tools);
    this.timeout = new RunTimeout(runMs, () =>
      lease.abortRun(
        new RunFailedError(
          `The run reached its time limit of ${runMs / 1000}s without a reply. Send /retry to continue, or ask for less at a time.`,
          'run-limit',
        ),
      ),
    );
    this.privateContexts = new PrivateContextReader(lease, dependencies.privateValues);
    this.approvalGate = new ApprovalGate(lease, toolRegistry);
    const { parent } = session.state;
    if (parent && !parent.isReported)
      this.taskReporter = new TaskReporter(session, eventStore, createEventPolicy(config));
    const toolExecutor = new ToolExecutor(
      lease,
      toolRegistry,
      this.approvalGate,
      crashIsolation,
      this.privateContexts,
      dependencies.config.limits.attachments,
      this.taskReporter,
    );
    this.history = new LeasedHistory(lease, historyService, dependencies.tokenBudget);
    this.steps = new TurnRecorder(lease, toolExecutor, this.timeout, steering, historyService);
    this.offers = steering.createOffers(session.key, lease.appendStep);
  }

  get senders(): Sender[] {
    return getRunSenders(this.lease.run);
  }

  /** Never rejects: every outcome is recorded in the log. */
  async executeRun(): Promise<void> {
    const { runtime, tools, computeInstructions } = this.agent;
    using timeout = this.timeout;
    using _steps = this.steps;
    using taskReporter = this.taskReporter;
    // A task's call has its own timeout.
    if (this.task?.name !== 'call') timeout.restartTimer(this.lease.run.timeSpent.ms);
    try {
      if (taskReporter) await taskReporter.confirmTask();
      tools.assertToolsListed(this);
      await this.dependencies.crashIsolation.startTrialIfSuspected(this.lease);
      const shouldContinue = !this.lease.run.openCalls || (await this.resumeTurn());
      if (shouldContinue && computeInstructions && !this.task) await this.loadInstructions(computeInstructions);
      if (shouldContinue) await runtime.executeRun(this);
      if (this.lease.isHeld) throw new Error(`The runtime returned before run ${this.id} had ended.`);
    } catch (error) {
      await this.terminateRun(this.signal.aborted ? this.signal.reason : error);
    }
  }

  /** Lets the current step finish within its grace period, and then releases the run to another worker. */
  startDraining(): void {
    const { lease } = this;
    const { config, timings } = this.dependencies;
    const releaseRun = (): void => lease.abortRun(new RunReleaseError());
    lease.isDraining = true;
    setTimeout(() => lease.run.openCalls ?? releaseRun(), timings.modelCallGraceMs).unref();
    setTimeout(releaseRun, config.worker.shutdownGraceMs).unref();
  }

  requestApproval(request: ApprovalRequest): Promise<boolean> {
    return this.timeout.pauseDuring(this.approvalGate.waitForDecision(request));
  }

  async finishRun(notice?: string): Promise<void> {
    await this.lease.appendStep({ type: 'finish', notice });
  }

  getPrivateContexts(): Promise<PrivateContexts> {
    return this.privateContexts.readContexts();
  }

  /** A resumed run keeps its instructions, and with them the provider's cache of its prompt. */
  private async loadInstructions(computeInstructions: ComputeInstructions): Promise<void> {
    this.instructions = await this.privateContexts.readInstructions();
    if (this.instructions !== undefined) return;
    const { lease, signal, sessionKey, route, senders } = this;
    const historyId = lease.session.state.historyId ?? this.id;
    const privateContexts = await this.getPrivateContexts();
    this.instructions = await computeInstructions({
      signal,
      sessionKey,
      historyId,
      route,
      senders,
      ...privateContexts,
    });
    const privateValues = new Map([[INSTRUCTIONS_FIELD, this.instructions]]);
    lease.queueStep({ type: 'recordInstructions' }, false, { privateValues });
  }

  /** Completes the turn in which the previous owner stopped. */
  private async resumeTurn(): Promise<boolean> {
    await this.steps.executeToolCalls(this.lease.run.openCalls!);
    return this.steps.completeTurn();
  }

  private async terminateRun(cause: unknown): Promise<void> {
    try {
      if (cause instanceof RunDelayedError) await this.delayRun(cause);
      else
        await this.appendFinalStep(cause instanceof RunReleaseError ? { type: 'release' } : this.reportFailure(cause));
    } catch (error) {
      if (!(error instanceof FencedError))
        logger.error({ session: this.sessionKey, err: error }, 'Could not end a run');
    }
  }

  private async delayRun({ request, cause }: RunDelayedError): Promise<void> {
    const { lease, admission } = this;
    if (cause && !lease.run.delay)
      logger.warn({ ...this.describeError(cause), reason: request.reason }, 'A run is delayed');
    // The queue must not reach the run before the commit, nor lose it if this worker crashes after the commit.
    if (request.isQueued) await waitAtMost(this.dependencies.timings.runLeaseMs, admission.reserveDeniedRequests());
    const events = await this.appendFinalStep({ type: 'delay', ...request });
    const ended = events.find((event) => event.type === 'run.ended');
    if (!ended && request.isQueued) admission.enqueueDeniedRequests();
    if (ended?.outcome === 'failed') logger.warn({ ...this.describeError(cause), cause: ended.reason }, 'A run failed');
  }

  private appendFinalStep(step: FinalStep): Promise<SessionEvent[]> {
    return this.lease.appendStep({ ...step, partialText: this.steps.getPartialText() });
  }

  private describeError(error?: RunFailedError): object {
    return { session: this.sessionKey, runId: this.id, cause: error?.message, providerError: error?.providerError };
  }

  /** Logs `cause`, and returns the step that ends the run with a notice for its senders. */
  private reportFailure(cause: unknown): FinalStep {
    if (cause instanceof RunFailedError) {
      logger.warn(this.describeError(cause), 'A run failed');
      return { type: 'terminate', failure: cause.message, code: cause.code };
    }
    if (!(cause instanceof FencedError)) logger.error({ ...this.describeError(), err: cause }, 'A run failed');
    return {
      type: 'terminate',
      failure: `The run failed on an internal error. The worker's log has it. ${RETRY_HINT}.`,
    };
  }
}
