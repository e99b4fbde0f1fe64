import type { AssistantMessage, ToolCall, Usage } from '#libs/session';
import { ResponseSizeLimiter, createIncompleteStreamError, finalizeToolCalls } from '../response-limits.js';
import { normalizeFinishReason } from '../finish-reason.js';
import { createStreamError } from '../http-errors.js';
import { parseJsonObject } from '../json.js';
import { normalizeUsage } from '../usage.js';
import { addReasoning, type ReasoningFields } from './reasoning.js';
import { ThinkBlockParser } from './think-block-parser.js';

/** Providers may omit any of these fields, or set it to null. */
interface Chunk {
  error?: unknown;
  choices?: { delta?: Delta; finish_reason?: string; native_finish_reason?: string; error?: unknown }[];
  usage?: {
    prompt_tokens?: number;
    completion_tokens?: number;
    prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
    completion_tokens_details?: { reasoning_tokens?: number };
  };
}

interface Delta extends ReasoningFields {
  content?: unknown;
  refusal?: unknown;
  tool_calls?: CallFragment[];
}

interface CallFragment {
  index?: number;
  id?: unknown;
  function?: { name?: unknown; arguments?: unknown };
  extra_content?: unknown;
}

/** Builds an assistant message from chat completion chunks. */
export class MessageAccumulator {
  private text = '';
  private usage?: Usage;
  private reasoning?: ReasoningFields;
  private readonly sizeLimiter = new ResponseSizeLimiter();
  private readonly thinkParser = new ThinkBlockParser();
  private finishReason?: string;
  private nativeFinishReason?: string;
  private readonly calls: ToolCall[] = [];
  private readonly callsByKey = new Map<number | string, ToolCall>();

  constructor(private readonly modelId: string) {}

  get isFinished(): boolean {
    return this.finishReason !== undefined;
  }

  /** Parses one event's `data`, and returns the message text that it adds. */
  addChunk(data: string): string {
    const chunk = JSON.parse(data) as Chunk;
    const choice = chunk.choices?.[0];
    const error = chunk.error || choice?.error;
    if (error) throw createStreamError(JSON.stringify(error));
    if (chunk.usage) this.usage = parseUsage(chunk.usage);
    if (choice?.native_finish_reason) this.nativeFinishReason = choice.native_finish_reason;
    if (choice?.finish_reason) this.finishReason = choice.finish_reason;
    if (!choice?.delta) return '';

    const { content, refusal, tool_calls: fragments } = choice.delta;
    if (choice.delta.reasoning_content || choice.delta.reasoning || choice.delta.reasoning_details?.length) {
      addReasoning((this.reasoning ??= {}), choice.delta, this.sizeLimiter);
    }
    if (fragments) for (const fragment of fragments) this.addCallFragment(fragment);
    const text = this.thinkParser.addContent(this.sizeLimiter.countText(extractText(content || refusal)));
    this.text += text;
    return text;
  }

  /** Throws if the stream ended before the model finished the message. `hasDoneEvent`: it ended with `[DONE]`. */
  buildMessage(hasDoneEvent: boolean): AssistantMessage {
    const text = this.text + this.thinkParser.flushContent();
    if (this.thinkParser.block) (this.reasoning ??= {}).thinkBlock = this.thinkParser.block;
    // Some gateways send no finish reason.
    if (!this.isFinished && !(hasDoneEvent && this.hasCompleteContent())) throw createIncompleteStreamError();
    const finishReason = normalizeFinishReason(
      this.finishReason ?? 'stop',
      this.nativeFinishReason,
      this.calls.length > 0,
    );
    return {
      text,
      toolCalls: finalizeToolCalls(this.calls, finishReason === 'length'),
      reasoning: this.reasoning && { model: this.modelId, data: this.reasoning },
      usage: this.usage,
      finishReason,
    };
  }

  private hasCompleteContent(): boolean {
    const lastCall = this.calls.at(-1);
    return lastCall ? parseJsonObject(lastCall.arguments || '{}') !== undefined : this.text !== '';
  }

  private addCallFragment({ index, id, function: fields, extra_content: extraContent }: CallFragment): void {
    const rawArguments = fields?.arguments ?? '';
    const partialCall: ToolCall = {
      id: extractText(id),
      name: extractText(fields?.name),
      arguments: this.sizeLimiter.countText(
        typeof rawArguments === 'string' ? rawArguments : JSON.stringify(rawArguments),
      ),
    };
    const key = index ?? partialCall.id;
    const isContinuation =
      typeof index !== 'number' && !(partialCall.id && (partialCall.name || this.callsByKey.has(key)));
    let call = isContinuation ? this.calls.at(-1) : this.callsByKey.get(key);

    if (!call || isNewCall(call, partialCall)) {
      call = { id: '', name: '', arguments: '' };
      this.callsByKey.set(key, call);
      this.sizeLimiter.countToolCall();
      this.calls.push(call);
    }
    call.id ||= this.sizeLimiter.countText(partialCall.id);
    call.name ||= this.sizeLimiter.countText(partialCall.name);
    call.arguments += partialCall.arguments;
    if (!extraContent) return;
    this.sizeLimiter.countText(JSON.stringify(extraContent));
    ((this.reasoning ??= {}).calls ??= [])[this.calls.indexOf(call)] = extraContent;
  }
}

const parseUsage = (usage: NonNullable<Chunk['usage']>): Usage | undefined =>
  normalizeUsage({
    inputTokens: usage.prompt_tokens,
    outputTokens: usage.completion_tokens,
    cacheReadTokens: usage.prompt_tokens_details?.cached_tokens,
    cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens,
    reasoningTokens: usage.completion_tokens_details?.reasoning_tokens,
  });

/** Some providers give every call the same index or none, and some repeat a call's id and name in each fragment. */
function isNewCall(call: ToolCall, partialCall: ToolCall): boolean {
  if (!partialCall.name || !call.name) return false;
  if (partialCall.name !== call.name || (partialCall.id && call.id && partialCall.id !== call.id)) return true;
  return partialCall.arguments.startsWith('{') && parseJsonObject(call.arguments) !== undefined;
}

/** Content is text or a list of parts, of which only the text parts are the answer. */
function extractText(content: unknown): string {
  if (Array.isArray(content)) return content.map((part: { text?: unknown }) => extractText(part.text)).join('');
  return typeof content === 'string' ? content : '';
}
