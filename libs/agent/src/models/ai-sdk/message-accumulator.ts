import type { LanguageModelV4StreamPart as Chunk } from '@ai-sdk/provider';
import type { AssistantMessage, ToolCall } from '#libs/session';
import { ResponseSizeLimiter, createIncompleteStreamError, finalizeToolCalls } from '../response-limits.js';
import { normalizeFinishReason } from '../finish-reason.js';
import { normalizeUsage } from '../usage.js';
import type { StoredBlock } from './stored-block.js';

interface Block {
  type: StoredBlock['type'];
  /** For a call, its arguments. */
  text: string;
  signed?: StoredBlock['signed'];
  call?: Omit<ToolCall, 'arguments'>;
}

/** Builds an assistant message from a provider package's stream. */
export class MessageAccumulator {
  private readonly blocks: Block[] = [];
  private readonly blocksByKey = new Map<string, Block>();
  private readonly sizeLimiter = new ResponseSizeLimiter();
  private finishChunk?: Extract<Chunk, { type: 'finish' }>;

  constructor(private readonly modelId: string) {}

  addChunk(chunk: Chunk): void {
    switch (chunk.type) {
      case 'text-delta':
        this.appendText(this.getOrCreateBlock('text', chunk.id, chunk), chunk.delta);
        break;
      case 'text-start':
      case 'text-end':
        this.getOrCreateBlock('text', chunk.id, chunk);
        break;
      case 'reasoning-delta':
        this.appendText(this.getOrCreateBlock('reasoning', chunk.id, chunk), chunk.delta);
        break;
      case 'reasoning-start':
      case 'reasoning-end':
        this.getOrCreateBlock('reasoning', chunk.id, chunk);
        break;
      case 'tool-input-start':
        this.getOrCreateBlock('call', chunk.id, chunk).call = { id: chunk.id, name: chunk.toolName };
        break;
      case 'tool-input-delta':
        this.appendText(this.getOrCreateBlock('call', chunk.id, chunk), chunk.delta);
        break;
      case 'tool-call':
        this.completeToolCall(chunk);
        break;
      case 'finish':
        this.finishChunk = chunk;
        break;
    }
  }

  /** Throws if the stream ended before the model finished the message. */
  buildMessage(): AssistantMessage {
    const { finishReason: { unified, raw } = {}, usage } = this.finishChunk ?? {};
    // "other" with no raw finish reason also means that the provider sent no completion signal.
    if (!usage || !unified || (unified === 'other' && !raw)) throw createIncompleteStreamError();

    const blocks = this.blocks.filter(({ type, call }) => type !== 'call' || call);
    const calls = blocks.flatMap(({ call, text }) => (call ? { ...call, arguments: text } : []));
    const finishReason = normalizeFinishReason(unified, raw, calls.length > 0);
    const hasNoReasoningData = blocks.every(({ type, signed }) => type !== 'reasoning' && !signed);
    return {
      text: blocks.map(({ type, text }) => (type === 'text' ? text : '')).join(''),
      toolCalls: finalizeToolCalls(calls, finishReason === 'length'),
      finishReason,
      reasoning: hasNoReasoningData ? undefined : { model: this.modelId, data: blocks.map(toStoredBlock) },
      usage: normalizeUsage({
        inputTokens: usage.inputTokens.total,
        outputTokens: usage.outputTokens.total,
        cacheReadTokens: usage.inputTokens.cacheRead,
        cacheWriteTokens: usage.inputTokens.cacheWrite,
        reasoningTokens: usage.outputTokens.reasoning,
      }),
    };
  }

  private getOrCreateBlock(
    type: Block['type'],
    id: string,
    chunk: { type: string; providerMetadata?: StoredBlock['signed'] },
  ): Block {
    const key = `${type} ${id}`;
    let block = chunk.type.endsWith('-start') ? undefined : this.blocksByKey.get(key);
    if (!block) {
      if (type === 'call') this.sizeLimiter.countToolCall();
      this.sizeLimiter.countText(key);
      this.blocks.push((block = { type, text: '' }));
      this.blocksByKey.set(key, block);
    }
    block.signed = chunk.providerMetadata ?? block.signed;
    return block;
  }

  private appendText(block: Block, text: string): void {
    block.text += this.sizeLimiter.countText(text);
  }

  private completeToolCall(chunk: Extract<Chunk, { type: 'tool-call' }>): void {
    const block = this.getOrCreateBlock('call', chunk.toolCallId, chunk);
    block.call = { id: chunk.toolCallId, name: chunk.toolName };
    this.sizeLimiter.countText(chunk.input.slice(block.text.length));
    // The packages report {} for a call with no arguments, which would hide a call that was truncated before them.
    if (block.text || chunk.input !== '{}') block.text = chunk.input;
  }
}

function toStoredBlock({ type, text, signed }: Block): StoredBlock {
  if (type === 'reasoning') return { type, text, signed };
  return type === 'text' ? { type, length: text.length, signed } : { type, signed };
}
