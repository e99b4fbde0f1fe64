import type { TurnSteps } from '#libs/agent';
import type { DeltaStream, HistoryService } from '#libs/event-store';
import type { AssistantMessage, OpenCall, ToolCall, ToolResult, Usage } from '#libs/session';
import type { SteeringService } from '#libs/steering';
import type { RunLease } from './run-lease.js';
import type { RunTimeout } from './run-timeout.js';
import { SilentReplyFilter } from './silent-reply-filter.js';
import type { ToolExecutor } from './tool-executor.js';

/** Keeps a resumed run's attempt numbers above those of its previous owners. */
const ATTEMPTS_PER_OWNER = 100_000;

/** Records the steps of a run's turns in the log. */
export class TurnRecorder implements TurnSteps, Disposable {
  private attempt: number;
  private textStream?: DeltaStream;
  private textFilter?: SilentReplyFilter;

  constructor(
    private readonly lease: RunLease,
    private readonly toolExecutor: ToolExecutor,
    private readonly timeout: RunTimeout,
    private readonly steering: SteeringService,
    private readonly historyService: HistoryService,
  ) {
    this.attempt = lease.run.resumeCount * ATTEMPTS_PER_OWNER;
  }

  get hasOpenCalls(): boolean {
    return !!this.lease.run.openCalls?.length;
  }

  openTextStream(): (text: string) => void {
    const { session, run } = this.lease;
    this.textStream = session.deltas.openStream({ runId: run.id, attempt: ++this.attempt, stepSeq: run.stepSeq });
    this.textFilter = new SilentReplyFilter(this.textStream.write);
    return this.textFilter.write;
  }

  /** What the current model call has streamed. */
  getPartialText(): string | undefined {
    return this.textStream?.getText(this.lease.run.stepSeq);
  }

  recordMessage(message: AssistantMessage, runtimeCalls: readonly ToolCall[] = []): void {
    const { lease } = this;
    lease.signal.throwIfAborted();
    this.textFilter?.flushText();
    lease.session.deltas.flushBuffer();
    if (message.toolCalls.length === 0) this.timeout.restartTimer();
    lease.queueStep({ type: 'recordAssistantMessage', ...message });
    // They wait for durability as the configured tools do, so that a failover runs none twice.
    for (const { id } of runtimeCalls) lease.queueStep({ type: 'startTool', callId: id }, true);
  }

  async executeToolCalls(calls: readonly OpenCall[]): Promise<void> {
    if (calls.length > 0) await this.toolExecutor.executeCalls(calls);
  }

  recordToolResult(callId: string, result: ToolResult): void {
    this.lease.queueStep({ type: 'finishTool', callId, result });
  }

  completeTurn(): Promise<boolean> {
    return this.steering.completeTurn(this.lease.appendStep);
  }

  endTurn(): Promise<void> {
    return this.steering.endTurn(this.lease.appendStep);
  }

  recordUsage(usage: Usage, model: string | undefined): void {
    this.lease.queueStep({ type: 'recordUsage', usage, model });
  }

  flushSteps(): Promise<void> {
    return this.lease.flushSteps();
  }

  async getToolResults(): Promise<Map<string, ToolResult>> {
    const { session, run, signal } = this.lease;
    const history = await this.historyService.getHistory(session);
    signal.throwIfAborted();

    const results = new Map<string, ToolResult>();
    const lastTurn = history.slice(history.findLastIndex(({ role }) => role === 'assistant'));
    for (const entry of lastTurn) if (entry.role === 'tool') results.set(entry.callId, entry.result);
    // A result enters the history only after those of all earlier calls.
    for (const { id, returned } of run.openCalls ?? []) if (returned) results.set(id, returned);
    return results;
  }

  [Symbol.dispose](): void {
    this.textStream?.[Symbol.dispose]();
  }
}
