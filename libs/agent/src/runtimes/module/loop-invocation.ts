import { callFromUserCode, runInScope, type UserCodeScope } from '#libs/common/user-code';
import { allowsTool, FencedError, type ToolCall, type ToolResult } from '#libs/session';
import { FileLoader } from '../../file-loader.js';
import { joinInstructions } from '../../instructions.js';
import { RetryableModelError } from '../../models/model.js';
import type { Run } from '../../run.js';
import type { LoopPermits } from '../../stepwise-caller.js';
import { serializeToolOutput, truncateResult } from '../../tools/results.js';
import { convertLoopError } from './loop-errors.js';
import { toLoopMessage, parseCallResults, parseAssistantMessage } from './messages.js';
import type { CallResult, Loop, LoopRun, Message, Said, UserMessage } from './public.js';

/** How long a loop may keep running after its signal has aborted. */
const ABORT_GRACE_MS = 1000;
const NO_RESULT: ToolResult = { outcome: 'error', text: 'This call got no result. It may have taken effect.' };

export interface LoopSettings {
  instructions?: string;
  maxResultChars: number;
}

/** One call of a user's loop. It keeps the log valid whatever the loop does, or fails to do. */
export class LoopInvocation {
  private readonly controller = new AbortController();
  private readonly fileLoader: FileLoader;
  private readonly scope: UserCodeScope;
  /** Present from `say` to `endTurn`. */
  private openTurn?: { calls: ToolCall[]; loopCalls: ToolCall[] };
  private lastMessageKind?: 'calls' | 'reply';
  private shouldContinue = true;
  private textSink?: (text: string) => void;

  constructor(
    private readonly run: Run,
    private readonly permits: LoopPermits,
    private readonly settings: LoopSettings,
  ) {
    this.fileLoader = new FileLoader(run.history);
    this.scope = { session: run.sessionKey, runtime: 'module', runId: run.id };
  }

  /** Resolves to whether the run continues. */
  async executeLoop(loop: Loop): Promise<boolean> {
    const { run, controller } = this;
    const onAbort = (): void => this.abortLoop(run.signal.reason);
    run.signal.addEventListener('abort', onAbort);
    try {
      await this.runStep(() => run.history.getEntries());
      const reply = await this.runWithAbortGrace(() => runInScope(this.scope, async () => loop(this.createLoopRun())));
      if (this.openTurn) await this.endTurn();
      if (
        this.shouldContinue &&
        (typeof reply === 'string' ? this.lastMessageKind !== 'reply' : !this.lastMessageKind)
      ) {
        await this.recordMessage({ text: typeof reply === 'string' ? reply : '' });
        await this.endTurn();
      }
      return this.shouldContinue;
    } catch (error) {
      // A framework may wrap or replace the error that stopped it.
      controller.signal.throwIfAborted();
      const failure = convertLoopError(error);
      if (!(failure instanceof RetryableModelError)) throw failure;
      // The next attempt needs a result for every call.
      if (this.openTurn) await this.closeTurn([]);
      if (!this.shouldContinue) return false;
      throw failure;
    } finally {
      run.signal.removeEventListener('abort', onAbort);
      this.abortLoop(new FencedError('The loop has returned.'));
    }
  }

  /** The signal's listeners are the loop's code. */
  private abortLoop(reason: unknown): void {
    runInScope(this.scope, () => this.controller.abort(reason));
  }

  private createLoopRun(): LoopRun {
    const { run } = this;
    return {
      id: run.id,
      sessionKey: run.sessionKey,
      route: run.route,
      get senders() {
        return run.senders;
      },
      instructions: joinInstructions(this.settings.instructions, run.instructions),
      signal: this.controller.signal,
      tools: run.tools,
      allows: (tool) => allowsTool(run.grant, tool),
      history: () => callFromUserCode(() => this.getHistory()),
      getPrivateContexts: () => callFromUserCode(() => run.getPrivateContexts()),
      write: (text) => runInScope(undefined, () => this.writeText(text)),
      say: (message) => callFromUserCode(() => this.recordMessage(message)),
      endTurn: (results) => callFromUserCode(() => this.endTurn(results)),
      askApproval: ({ id, name, args }) =>
        callFromUserCode(() => this.runStep(() => run.requestApproval({ callId: id, name, args }))),
    };
  }

  private async getHistory(): Promise<Message[]> {
    const entries = await this.runStep(async () =>
      this.fileLoader.loadAttachments(await this.run.history.getEntries()),
    );
    return entries.map(toLoopMessage);
  }

  private writeText(text: string): void {
    if (!text || this.openTurn || !this.shouldContinue || this.controller.signal.aborted) return;
    (this.textSink ??= this.run.steps.openTextStream())(String(text));
  }

  private async recordMessage(loopMessage: Said): Promise<void> {
    if (this.openTurn) throw new Error('say() was called twice with no endTurn() between.');
    const message = parseAssistantMessage(loopMessage);
    const loopCalls = message.toolCalls.filter(({ name }) => !this.run.tools.some((tool) => tool.name === name));
    this.openTurn = { calls: message.toolCalls, loopCalls };
    this.lastMessageKind = message.toolCalls.length > 0 ? 'calls' : 'reply';
    this.textSink = undefined;
    if (!this.controller.signal.aborted) {
      this.permits.reportResponse(message.usage);
      this.permits.releasePermit();
    }
    await this.runStep(() => {
      this.run.steps.recordMessage(message, loopCalls);
      return this.run.steps.flushSteps();
    });
  }

  private async endTurn(callResults: readonly CallResult[] = []): Promise<UserMessage[]> {
    await this.closeTurn(callResults);
    if (!this.shouldContinue && this.lastMessageKind === 'reply') return [];

    await this.runStep(() => this.permits.acquirePermit());
    const history = await this.getHistory();
    return history.slice(history.findLastIndex(({ role }) => role !== 'user') + 1) as UserMessage[];
  }

  private async closeTurn(callResults: readonly CallResult[]): Promise<void> {
    this.controller.signal.throwIfAborted();
    if (!this.openTurn) throw new Error('endTurn() was called with no say() before it.');
    const { calls, loopCalls } = this.openTurn;
    const results = new Map(loopCalls.map(({ id }) => [id, NO_RESULT]));
    for (const { callId, output, isError } of parseCallResults(callResults)) {
      if (!calls.some(({ id }) => id === callId))
        throw new Error('endTurn() got a result for a callId that say() did not include.');
      results.set(callId, {
        outcome: isError ? 'error' : 'ok',
        text: truncateResult(serializeToolOutput(output), this.settings.maxResultChars),
      });
    }
    this.openTurn = undefined;
    this.shouldContinue = await this.runStep(async () => {
      const { steps } = this.run;
      for (const [callId, result] of results) steps.recordToolResult(callId, result);
      await steps.executeToolCalls(calls.filter(({ id }) => !results.has(id)));
      return steps.completeTurn();
    });
  }

  /** A rejected step, as at a release or a limit, also aborts the loop's signal, in case the loop catches the error. */
  private async runStep<Result>(action: () => Promise<Result>): Promise<Result> {
    this.controller.signal.throwIfAborted();
    try {
      if (!this.shouldContinue) throw new FencedError('The run has ended.');
      return await action();
    } catch (error) {
      this.abortLoop(error);
      throw error;
    }
  }

  private async runWithAbortGrace<Result>(work: () => Promise<Result>): Promise<Result> {
    const { signal } = this.controller;
    let timer: NodeJS.Timeout | undefined;
    const { promise: graceExpired, reject } = Promise.withResolvers<never>();
    const onAbort = (): void => {
      timer = setTimeout(reject, ABORT_GRACE_MS, signal.reason);
    };
    signal.addEventListener('abort', onAbort);
    try {
      const result = await Promise.race([work(), graceExpired]);
      signal.throwIfAborted();
      return result;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', onAbort);
    }
  }
}
