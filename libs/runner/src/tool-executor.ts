import {
  ToolFileCollector,
  type CallContext,
  type FileLimits,
  type PrivateContexts,
  type ToolRegistry,
  type ValidCall,
} from '#libs/agent';
import {
  CommandRejectedError,
  findApproval,
  getPendingApprovals,
  getRunSenders,
  isSameRoute,
  TOOL_RESULTS,
} from '#libs/session';
import type { ApprovalRequest, OpenCall, ToolResult } from '#libs/session';
import { createDenialResult, type ApprovalGate } from './approval-gate.js';
import type { CrashIsolationService } from './crash-isolation.service.js';
import type { PrivateContextReader } from './private-context-reader.js';
import { RunReleaseError, type RunLease } from './run-lease.js';
import type { TaskReporter } from './task-reporter.js';

const ignoreProgress = (): void => {};

/** Executes one run's calls to the configured tools, and records their results. */
export class ToolExecutor {
  constructor(
    private readonly lease: RunLease,
    private readonly tools: ToolRegistry,
    private readonly approvalGate: ApprovalGate,
    private readonly crashIsolation: CrashIsolationService,
    private readonly privateContexts: PrivateContextReader,
    private readonly fileLimits: FileLimits,
    private readonly taskReporter?: TaskReporter,
  ) {}

  /**
   * Gives a result to each call that lacks one. It rejects only when none of its tools is still running.
   * When only calls that wait for approval are left, it releases the run, which is claimed again after the decision.
   */
  async executeCalls(calls: readonly OpenCall[]): Promise<void> {
    const { lease } = this;
    await this.crashIsolation.startTrialIfSuspected(lease);

    for (const group of this.groupParallelCalls(await this.requestApprovals(calls))) {
      lease.signal.throwIfAborted();
      if (lease.isDraining) throw new RunReleaseError();

      const pendingApprovals = getPendingApprovals(lease.run);
      const readyCalls = group.filter(({ id }) => !pendingApprovals.some(({ callId }) => callId === id));
      const outcomes = await Promise.allSettled(readyCalls.map((call) => this.executeCall(call)));
      for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
      if (readyCalls.length < group.length) throw new RunReleaseError();
    }
  }

  private async executeCall(call: OpenCall): Promise<void> {
    const { lease, tools } = this;
    const { run, signal } = lease;
    const { idempotent } = tools.getToolOptions(call.name);
    const recordResult = (result: ToolResult): void => lease.queueStep({ type: 'finishTool', callId: call.id, result });

    if (call.started && !idempotent) return recordResult(TOOL_RESULTS.unknown);
    const approval = findApproval(run, call.id);
    if (approval && approval.decision !== 'approved') return recordResult(createDenialResult(approval));
    const prepared = tools.prepareCall(call, run.tools);
    if ('rejection' in prepared) return recordResult(prepared.rejection);
    const { createAction, execute } = prepared;
    if (!execute || (createAction && !this.isTaskCall)) return this.executeSessionCall(call, createAction!);

    const privateContexts = await this.privateContexts.readContexts();
    // It waits for a replica, because a failover that lost `tool.started` would let the call run twice.
    await lease.appendStep({ type: 'startTool', callId: call.id }, !idempotent);
    try {
      await lease.confirmOwnership();
    } catch (error) {
      if (!call.started) recordResult(TOOL_RESULTS.skipped);
      throw error;
    }

    const context = this.createContext(call, privateContexts);
    const { result, files } = context.files.completeResult(await execute(context));
    const isRetriedByNextOwner = idempotent && result.outcome === 'aborted' && signal.reason instanceof RunReleaseError;
    if (!isRetriedByNextOwner) lease.queueStep({ type: 'finishTool', callId: call.id, result }, false, { files });
    signal.throwIfAborted();
  }

  /** The run is that of a background tool's call, in its child session. */
  private get isTaskCall(): boolean {
    return this.lease.run.task?.name === 'call';
  }

  private async executeSessionCall(
    { id: callId }: OpenCall,
    createAction: NonNullable<ValidCall['createAction']>,
  ): Promise<void> {
    const { lease } = this;
    try {
      const action = createAction({ grant: lease.run.tools });
      await lease.appendStep({ type: 'executeSessionCall', callId, action });
    } catch (error) {
      if (!(error instanceof CommandRejectedError)) throw error;
      lease.queueStep({ type: 'finishTool', callId, result: { outcome: 'error', text: error.message } });
    }
  }

  private createContext({ id: callId }: OpenCall, { context, contexts }: PrivateContexts): CallContext {
    const { run, signal, session } = this.lease;
    const { route } = run;
    const files = new ToolFileCollector(this.fileLimits, () => ({
      replyFileCount: session.state.replyFiles?.filter((file) => isSameRoute(file.route, route)).length ?? 0,
      sessionBytes: session.state.attachmentBytes ?? 0,
    }));
    if (!this.isTaskCall) {
      // It is absent only after `/new`, which has aborted this run.
      const historyId = session.state.historyId ?? run.id;
      const senders = getRunSenders(run);
      return {
        signal,
        callId,
        route,
        sessionKey: session.key,
        historyId,
        senders,
        context,
        contexts,
        files,
        reportProgress: ignoreProgress,
      };
    }
    const { historyId, senders } = session.state.parent!.toolCall!;
    const reporter = this.taskReporter!;
    const reportProgress = (text: string): void => reporter.reportProgress(text);
    return {
      signal,
      callId,
      route,
      sessionKey: reporter.parentKey,
      historyId,
      senders,
      context,
      contexts,
      files,
      reportProgress,
    };
  }

  /**
   * Requests the approvals that `calls` need, and returns the calls that are left to execute. A call that fails its
   * tool's own validator gets its result here: it has no approval, and a second validation might pass.
   */
  private async requestApprovals(calls: readonly OpenCall[]): Promise<OpenCall[]> {
    const { lease } = this;
    const requests: ApprovalRequest[] = [];
    const remainingCalls = new Set(calls);
    for (const call of calls.filter((candidate) => this.needsApproval(candidate))) {
      const prepared = this.tools.prepareCall(call, lease.run.tools);
      if ('rejection' in prepared) continue;
      const failure = await this.findValidationFailure(call, prepared);
      if (failure) {
        lease.queueStep({ type: 'finishTool', callId: call.id, result: failure });
        remainingCalls.delete(call);
      } else {
        requests.push({ callId: call.id, name: call.name, args: prepared.args });
      }
    }
    await Promise.all(requests.map((request) => this.approvalGate.requestApproval(request)));
    return [...remainingCalls];
  }

  private needsApproval(call: OpenCall): boolean {
    // A task's call was approved in the parent session.
    return !this.isTaskCall && this.approvalGate.requiresApproval(call) && !call.started && !call.returned;
  }

  private async findValidationFailure(
    call: OpenCall,
    { validateArguments }: ValidCall,
  ): Promise<ToolResult | undefined> {
    const { run, signal } = this.lease;
    if (!validateArguments || findApproval(run, call.id)) return undefined;
    const result = await validateArguments(this.createContext(call, { context: undefined, contexts: [] }));
    signal.throwIfAborted();
    return result.outcome === 'ok' ? undefined : result;
  }

  /** A `sequential` tool's call is a group of its own. */
  private groupParallelCalls(calls: readonly OpenCall[]): OpenCall[][] {
    const groups: OpenCall[][] = [];
    let startsNewGroup = true;
    for (const call of calls) {
      if (call.returned) continue;
      const { sequential } = this.tools.getToolOptions(call.name);
      if (startsNewGroup || sequential) groups.push([call]);
      else groups.at(-1)!.push(call);
      startsNewGroup = sequential;
    }
    return groups;
  }
}
