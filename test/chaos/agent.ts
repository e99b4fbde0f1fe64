import type { ChatMessage, ModelRequest, ToolRun } from '../support/index.ts';
import { MockProvider } from './provider.ts';
import { Random, expandWeights } from './random.ts';
import { createHistoryEntry, TOOLS, type HistoryEntry, type SessionRecord, type SummaryInputs } from './records.ts';

const WEIGHTED_TOOL_NAMES = expandWeights({
  [TOOLS.plain]: 12,
  [TOOLS.idempotent]: 10,
  [TOOLS.needsApproval]: 2,
  [TOOLS.task]: 1,
  [TOOLS.idempotentTask]: 1,
});
const TASK_TOOL_NAMES: string[] = [TOOLS.task, TOOLS.idempotentTask];
const CHARS_PER_TOKEN = 4;
const SUMMARY_REQUEST = /^(?:The summary so far:\n(.*?)\n\n)?The next part of the conversation:\n(.*)$/s;

const MERGED_MESSAGE_BOUNDARY = /\s+(?=\[message-from )/;
/** A scripted response, or steerq's note on a request or on content. Any other was added to make the roles alternate. */
const STORED_ASSISTANT_TEXT = /answer \d+\.$|^\[This (request|content)/;

/** The history that a prompt holds, without what a repair of its shape has changed. */
const parsePrompt = (messages: ChatMessage[]): HistoryEntry[] =>
  messages
    .filter(
      ({ role, content }) => role !== 'system' && (role !== 'assistant' || STORED_ASSISTANT_TEXT.test(content ?? '')),
    )
    .flatMap(({ role, content }) =>
      content!.split(MERGED_MESSAGE_BOUNDARY).map((text) => createHistoryEntry(role, text)),
    );

function reportUsage(request: ModelRequest, responseText: string): void {
  const countTokens = (text: string) => Math.ceil(text.length / CHARS_PER_TOKEN);
  request.reportUsage(countTokens(JSON.stringify(request.body.messages)), countTokens(responseText));
}

/** What chaos-tools.mjs does before it returns. */
type ToolFault = { kind: 'rejection' | 'exception' } | { kind: 'block'; durationMs: number };

/** Mocks the model and the tools, and records each request. */
export class MockAgent {
  /** The number of model calls and tool calls in progress. */
  inFlightCount = 0;
  readonly summaries: SummaryInputs = new Map();
  readonly provider = new MockProvider();
  /** By process id: for how many milliseconds that worker's next tool call blocks its event loop. */
  readonly pendingBlocks = new Map<number, number>();
  onApprovalRequired?: (record: SessionRecord, callId: string) => void;
  readonly #records: Map<string, SessionRecord>;
  readonly #random: Random;
  #lastId = 0;

  constructor(records: Map<string, SessionRecord>, seed: number) {
    this.#records = records;
    this.#random = new Random(seed, 'agent');
  }

  readonly handleModelRequest = (request: ModelRequest): void => {
    const { messages } = request.body;
    const record = this.#records.get(/chat-\d+/.exec(messages.map(({ content }) => content).join())?.[0] ?? '');
    if (!this.provider.admitRequest(request, record, this.inFlightCount)) return;
    const text = `${record?.key ?? 'Anonymous'} answer ${++this.#lastId}.`;

    if (record && !request.isSummaryRequest) {
      record.addPrompt(text, parsePrompt(messages));
      return this.#scheduleResponse(this.#random.nextInteger(10, 250), () =>
        this.#respondToTurn(request, record, text),
      );
    }
    const [, previousSummary = '', part] = SUMMARY_REQUEST.exec(messages.at(-1)!.content!) ?? [];
    this.summaries.set(text, `${this.summaries.get(previousSummary) ?? ''}${part}`);
    this.#scheduleResponse(this.#random.nextInteger(10, 250), () => {
      if (request.isSummaryRequest) reportUsage(request, text);
      request.sendReply(text);
    });
  };

  readonly handleToolRun = (run: ToolRun): void => {
    const { sessionKey, callId, name, workerPid: pid } = run.report;
    const random = this.#random;
    this.#records.get(sessionKey)!.executions.push({ callId, name, pid, at: run.at });
    const isSlow = random.nextBoolean(TASK_TOOL_NAMES.includes(name) ? 0.5 : 0.02);
    this.#scheduleResponse(isSlow ? random.nextInteger(1000, 3000) : random.nextInteger(5, 300), () => {
      if (random.nextBoolean(0.03)) run.throwError('Scripted error');
      else run.returnResult({ text: `result of ${callId}`, fault: this.#selectToolFault(run) });
    });
  };

  #selectToolFault({ report: { workerPid }, isAborted }: ToolRun): ToolFault | undefined {
    const durationMs = this.pendingBlocks.get(workerPid);
    if (durationMs && !isAborted) {
      this.pendingBlocks.delete(workerPid);
      return { kind: 'block', durationMs };
    }
    if (!this.#random.nextBoolean(0.02)) return undefined;
    return { kind: this.#random.pickItem(['rejection', 'exception']) };
  }

  #respondToTurn(request: ModelRequest, record: SessionRecord, text: string): void {
    const random = this.#random;
    if (random.nextBoolean(0.015)) {
      if (random.nextBoolean(0.5)) return request.sendError(random.pickItem([429, 500, 503]));
      request.streamText('half an answer');
      return request.truncateStream();
    }
    // Codex's model server reports a fixed usage.
    if (record.kind !== 'codex') reportUsage(request, text);
    if (random.nextBoolean(0.6)) return request.sendReply(text);

    const length = random.pickItem([1, 1, 2, 3]);
    const calls = Array.from({ length }, () => ({
      name: random.pickItem(WEIGHTED_TOOL_NAMES),
      id: `call_${++this.#lastId}`,
    }));
    request.streamText(text);
    request.callTools(...calls);
    for (const { name, id } of calls) if (name === TOOLS.needsApproval) this.onApprovalRequired?.(record, id);
  }

  #scheduleResponse(delayMs: number, finish: () => void): void {
    this.inFlightCount++;
    setTimeout(() => {
      this.inFlightCount--;
      finish();
    }, delayMs);
  }
}
