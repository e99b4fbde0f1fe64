import type { ValidateFunction } from 'ajv';
import { allowsTool, type SessionAction, type ToolCall, type ToolGrant, type ToolResult } from '#libs/session';
import type { Run, ToolSpec } from '../run.js';
import { RunDelayedError, RunFailedError } from '../runtime.js';
import { findToolsRequiringApproval, type ApprovalRules } from './approval.js';
import { compileParameters, parseArguments } from './arguments.js';
import { createShortId, type ActionContext, type BuiltinTool } from './builtin/builtin-tool.js';
import { executeTool, type CallContext } from './execute.js';
import { truncateResult } from './results.js';
import type { ToolSource } from './tool-source.js';
import type { Tool } from './tool.js';

/** A tool with a validator of its own, which `execute` applies too. */
export interface SelfValidatingTool<Args = never> extends Tool<Args> {
  /** Throws or rejects if `args` are invalid. */
  validateArguments?: (args: Args) => unknown;
}

export type RegisteredTool = SelfValidatingTool | BuiltinTool;

export interface ToolLimits {
  timeoutMs: number;
  taskTimeoutMs?: number;
  maxResultChars: number;
}

export interface ToolOptions {
  idempotent: boolean;
  sequential: boolean;
}

/** The sources whose tools are unknown, and how long a run waits for them. */
export interface UnlistedTools {
  sources: readonly ToolSource[];
  retryTimeoutMs: number;
}

/** A rejected call with its result, or a valid call. */
export type PreparedCall = { rejection: ToolResult } | ValidCall;

type CallExecutor = (context: CallContext) => Promise<ToolResult>;

export interface ValidCall {
  args: unknown;
  /** Present if the session's rules execute the call: it is a built-in tool's, or it starts a task. */
  createAction?: (context: ActionContext) => SessionAction;
  /** Absent for a built-in tool. It never rejects. */
  execute?: CallExecutor;
  /** Runs only the tool's own validator, if it has one. The arguments are valid if the outcome is `ok`. */
  validateArguments?: CallExecutor;
}

/** The configured tools: their specs for the model, and the validation and execution of their calls. */
export class ToolRegistry {
  readonly approvalTimeoutMs: number;
  private readonly toolsRequiringApproval: Set<string>;
  private readonly toolsByName = new Map<string, { tool: RegisteredTool; validate?: ValidateFunction }>();
  private readonly allSpecs: readonly ToolSpec[];
  /** Grants come from configured roles, so there are few. */
  private readonly specsByNames = new Map<string, readonly ToolSpec[]>();

  constructor(
    tools: readonly RegisteredTool[],
    private readonly limits: ToolLimits,
    rules: ApprovalRules = { approval: [], approvalTimeoutMs: 0 },
    private readonly unlisted?: UnlistedTools,
  ) {
    this.approvalTimeoutMs = rules.approvalTimeoutMs;
    this.toolsRequiringApproval = findToolsRequiringApproval(
      tools.map(({ name }) => name),
      rules,
    );
    for (const tool of tools) this.toolsByName.set(tool.name, { tool, validate: compileParameters(tool) });
    this.allSpecs = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  }

  /** Delays a run that may use a source whose tools are unknown, because an answer without them could be wrong. */
  assertToolsListed({ grant, task, admission }: Pick<Run, 'grant' | 'task' | 'admission'>): void {
    const source = this.unlisted?.sources.find((candidate) => candidate.isNeededBy(grant));
    if (!source || task?.name === 'compact' || task?.name === 'call') return;
    const attemptCount = admission.failedAttemptCount ?? 0;
    throw new RunDelayedError(
      { reason: 'tools-unavailable', attemptCount, timeoutMs: this.unlisted!.retryTimeoutMs },
      new RunFailedError(source.failure ?? `${source.configKey} has not listed its tools yet.`),
    );
  }

  /** Equal grants get the same array, so that a model client can cache its serialized form. */
  getSpecs(grant: ToolGrant): readonly ToolSpec[] {
    if (!grant) return this.allSpecs;
    const specs = this.allSpecs.filter(({ name }) => allowsTool(grant, name));
    const names = specs.map(({ name }) => name).join();
    return this.specsByNames.getOrInsert(names, specs);
  }

  getToolOptions(name: string): ToolOptions {
    const tool = this.toolsByName.get(name)?.tool;
    return { idempotent: tool?.idempotent === true, sequential: tool?.sequential === true };
  }

  requiresApproval(name: string): boolean {
    return this.toolsRequiringApproval.has(name);
  }

  prepareCall(call: ToolCall, grant: ToolGrant): PreparedCall {
    const entry = this.toolsByName.get(call.name);
    if (!entry) {
      const names = this.getSpecs(grant).map(({ name }) => name);
      return this.createRejection(
        `There is no tool named ${JSON.stringify(call.name)}. Tools: ${names.join(', ') || 'none'}.`,
      );
    }
    if (!allowsTool(grant, call.name)) return this.createRejection(`This run is not allowed to use "${call.name}".`);

    const parsed = parseArguments(call.arguments, entry.validate);
    if ('problem' in parsed)
      return this.createRejection(`"${call.name}" was not run. The arguments ${parsed.problem}.`);
    return this.createValidCall(entry.tool, parsed.args);
  }

  private createValidCall(tool: RegisteredTool, args: object): ValidCall {
    if (!('execute' in tool)) return { args, createAction: (context) => tool.createAction(args as never, context) };
    const { timeoutMs: callTimeoutMs, taskTimeoutMs = callTimeoutMs } = this.limits;
    const timeoutMs = tool.timeoutMs ?? (tool.background ? taskTimeoutMs : callTimeoutMs);
    const { validateArguments } = tool;
    const createExecutor =
      (target: Tool, limitMs: number): CallExecutor =>
      async (context) =>
        this.limitResultSize(await executeTool(target, args, context, limitMs));
    return {
      args,
      createAction: tool.background ? () => ({ type: 'startTask', taskId: createShortId(), timeoutMs }) : undefined,
      execute: createExecutor(tool, timeoutMs),
      validateArguments: validateArguments && createExecutor({ ...tool, execute: validateArguments }, callTimeoutMs),
    };
  }

  private createRejection(text: string): PreparedCall {
    return { rejection: this.limitResultSize({ outcome: 'error', text }) };
  }

  private limitResultSize({ outcome, text }: ToolResult): ToolResult {
    return { outcome, text: truncateResult(text, this.limits.maxResultChars) };
  }
}
