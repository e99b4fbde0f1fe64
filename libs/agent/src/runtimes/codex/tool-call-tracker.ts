import { SHELL_TOOL_NAME, TOOL_RESULTS, type AssistantMessage, type ToolCall, type ToolResult } from '#libs/session';
import type { Run } from '../../run.js';
import type { LoopPermits } from '../../stepwise-caller.js';
import type { ThreadItem } from './generated.js';
import { getImageUrls, loadAttachments } from './items.js';
import type { ServerRequestResult, ServerRequest } from './protocol.js';
import type { Thread } from './thread.js';

interface TrackedCall extends ToolCall {
  /** Present for a configured tool, which steerq has run. Codex runs any other itself. */
  result?: ToolResult;
}

const getCallId = ({ params }: ServerRequest): string => ('callId' in params ? params.callId : params.itemId);

/** The tool calls of one Codex turn, from when they are logged until Codex has their outputs. */
export class ToolCallTracker {
  private readonly openCalls = new Map<string, TrackedCall>();
  private readonly failedCallIds = new Set<string>();
  private readonly approvalItemIds = new Set<string>();
  /** Codex sends a request as soon as it has parsed a call, but no call runs before its message is in the log. */
  private pendingRequests: ServerRequest[] = [];

  constructor(
    private readonly thread: Thread,
    private readonly run: Run,
    private readonly permits: LoopPermits,
  ) {}

  get isEmpty(): boolean {
    return this.openCalls.size === 0;
  }

  get hasPendingRequests(): boolean {
    return this.pendingRequests.length > 0;
  }

  hasCall(callId: string): boolean {
    return this.openCalls.has(callId);
  }

  /** Records `message`, and executes its calls to configured tools. */
  async recordAndExecute(message: AssistantMessage): Promise<void> {
    const { toolCalls } = message;
    const { steps } = this.run;
    const codexCalls = toolCalls.filter((call) => this.isExecutedByCodex(call));
    steps.recordMessage(message, codexCalls);
    if (toolCalls.length > 0) this.permits.releasePermit();
    await steps.executeToolCalls(toolCalls.filter((call) => !codexCalls.includes(call)));
    await (codexCalls.length > 0 ? steps.flushSteps() : steps.endTurn());
    const results = await steps.getToolResults();
    for (const call of toolCalls) this.openCalls.set(call.id, { ...call, result: results.get(call.id) });
  }

  enqueueRequest(request: ServerRequest): void {
    this.pendingRequests.push(request);
  }

  /** Responds to the requests whose calls are recorded, or to every request if `shouldRespondToAll` is set. */
  async respondToRequests(shouldRespondToAll: boolean): Promise<void> {
    const readyRequests = this.pendingRequests.filter(
      (request) => shouldRespondToAll || this.hasCall(getCallId(request)),
    );
    if (readyRequests.length === 0) return;
    this.pendingRequests = this.pendingRequests.filter((request) => !readyRequests.includes(request));
    // A response triggers a model request, which a run that is over budget or being released must not make.
    await this.run.history.getEntries();
    if (!this.run.steps.hasOpenCalls) await this.permits.acquirePermit();
    await Promise.all(
      readyRequests.map(async (request) =>
        this.thread.server.sendResponse(request.id, await this.buildResponse(request)),
      ),
    );
  }

  trackItemStatus(item: ThreadItem): void {
    if ('status' in item && ['failed', 'declined'].includes(item.status)) this.failedCallIds.add(item.id);
  }

  async completeCall(callId: string, text: string): Promise<void> {
    const call = this.openCalls.get(callId)!;
    this.openCalls.delete(callId);
    if (call.result) return;
    const outcome = this.failedCallIds.has(callId) || !isJson(call.arguments) ? 'error' : 'ok';
    await this.recordResult(callId, { outcome, text });
  }

  /** Call when the turn has failed while Codex executed calls. */
  async recordUnknownResults(): Promise<void> {
    for (const { id, result } of this.openCalls.values())
      if (!result) await this.recordResult(id, TOOL_RESULTS.unknown);
  }

  /** The turn ends with its last result. */
  private async recordResult(callId: string, result: ToolResult): Promise<void> {
    const { steps } = this.run;
    steps.recordToolResult(callId, result);
    await steps.flushSteps();
    if (!steps.hasOpenCalls) await steps.endTurn();
  }

  /** Codex rejects invalid JSON without a request to steerq, and has built-in tools only in a workspace. */
  private isExecutedByCodex({ name, arguments: args }: ToolCall): boolean {
    return !isJson(args) || (!!this.thread.settings.cwd && !this.run.tools.some((tool) => tool.name === name));
  }

  private async buildResponse(request: ServerRequest): Promise<ServerRequestResult> {
    const call = this.openCalls.get(getCallId(request));
    if (request.method === 'item/tool/call') {
      const result: ToolResult = call?.result ?? TOOL_RESULTS.skipped;
      const entries = result.images
        ? await loadAttachments([{ role: 'tool', callId: '', name: '', result }], this.run.history)
        : [];
      const images = entries.flatMap(getImageUrls).map((imageUrl) => ({ type: 'inputImage' as const, imageUrl }));
      return { success: result.outcome === 'ok', contentItems: [{ type: 'inputText', text: result.text }, ...images] };
    }
    return { decision: (await this.requestApproval(request, call)) ? 'accept' : 'decline' };
  }

  /** One call can request approval several times, and each request needs its own decision. */
  private requestApproval(
    { params, id }: Exclude<ServerRequest, { method: 'item/tool/call' }>,
    call?: TrackedCall,
  ): Promise<boolean> {
    const isRepeatedRequest = this.approvalItemIds.has(params.itemId);
    this.approvalItemIds.add(params.itemId);
    const action =
      'command' in params
        ? { command: params.command, cwd: params.cwd }
        : (JSON.parse(call?.arguments ?? '{}') as object);
    const args = { ...action, reason: params.reason ?? undefined };
    return this.run.requestApproval({
      callId: isRepeatedRequest ? `${params.itemId}.${id}` : params.itemId,
      name: SHELL_TOOL_NAME,
      args,
    });
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
