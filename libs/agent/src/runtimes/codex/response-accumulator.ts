import { addUsage, type AssistantMessage, type ToolCall, type Usage } from '#libs/session';
import type { ResponseItem } from './generated.js';
import { parseToolCall, extractText } from './items.js';

const PARAGRAPH_SEPARATOR = '\n\n';

/** What the model has produced since the last assistant message was recorded. */
export class ResponseAccumulator {
  readonly items: ResponseItem[] = [];
  readonly calls: ToolCall[] = [];
  /** The model call has ended. */
  isComplete = false;
  /** Codex reported the call's end. A stream that broke off has no known finish reason. */
  isFinished = false;
  private texts: string[] = [];
  private usage?: Usage;
  private hasFinalAnswer = false;
  private sink?: { itemId: string; write: (text: string) => void };

  constructor(private readonly openSink: () => (text: string) => void) {}

  /** Commentary alone is not a reply, because Codex may call the model again. */
  get isRecordable(): boolean {
    return this.isComplete && (this.calls.length > 0 || this.hasFinalAnswer);
  }

  get message(): AssistantMessage {
    const message = { text: this.texts.join(PARAGRAPH_SEPARATOR), toolCalls: this.calls, usage: this.usage };
    // Codex fails the turn at the output token limit, so the reason is never `length`.
    return this.isFinished ? { ...message, finishReason: this.calls.length > 0 ? 'tool-calls' : 'stop' } : message;
  }

  streamText(itemId: string, text: string): void {
    this.sink ??= { itemId, write: this.openSink() };
    this.sink.write(this.sink.itemId === itemId ? text : PARAGRAPH_SEPARATOR + text);
    this.sink.itemId = itemId;
  }

  addItem(item: ResponseItem): void {
    const call = parseToolCall(item);
    this.isComplete = false;
    this.isFinished = false;
    this.items.push(item);
    if (call) this.calls.push(call);
    if (item.type !== 'message') return;
    this.texts.push(extractText(item.content));
    this.hasFinalAnswer = (item.phase ?? 'final_answer') === 'final_answer';
  }

  addUsage(usage?: Usage): void {
    if (usage) this.usage = addUsage(this.usage, usage);
  }

  /** Discards the text of a failed stream, before Codex retries the request. */
  resetText(): void {
    this.texts = [];
    this.hasFinalAnswer = false;
    this.sink = undefined;
  }
}
