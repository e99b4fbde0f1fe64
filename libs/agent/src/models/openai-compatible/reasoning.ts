import type { ResponseSizeLimiter } from '../response-limits.js';

interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: string;
  summary?: string;
}

/** The fields that must be sent back with an assistant message, under the providers' names. */
export interface ReasoningFields {
  /** DeepSeek, Kimi and others. */
  reasoning_content?: string;
  /** vLLM, Ollama and Groq. */
  reasoning?: string;
  /** OpenRouter. */
  reasoning_details?: ReasoningDetail[];
  /** Gemini's thought signatures: each call's `extra_content`, by call index. */
  calls?: unknown[];
  /** The `<think>` block that opened the content. */
  thinkBlock?: string;
}

export function addReasoning(fields: ReasoningFields, delta: ReasoningFields, sizeLimiter: ResponseSizeLimiter): void {
  if (typeof delta.reasoning_content === 'string') {
    fields.reasoning_content = (fields.reasoning_content ?? '') + sizeLimiter.countText(delta.reasoning_content);
  }
  for (const detail of delta.reasoning_details ?? []) addDetail((fields.reasoning_details ??= []), detail, sizeLimiter);
  // A provider that sends one of the other fields repeats its text in `reasoning`.
  if (fields.reasoning_content || fields.reasoning_details) fields.reasoning &&= undefined;
  else if (typeof delta.reasoning === 'string')
    fields.reasoning = (fields.reasoning ?? '') + sizeLimiter.countText(delta.reasoning);
}

/** Merges fragments: the signature arrives last, and is valid only for the complete text. */
function addDetail(details: ReasoningDetail[], fragment: ReasoningDetail, sizeLimiter: ResponseSizeLimiter): void {
  const field =
    fragment.type === 'reasoning.text' ? 'text' : fragment.type === 'reasoning.summary' ? 'summary' : undefined;
  const lastDetail = details.at(-1);
  if (!field || !lastDetail || lastDetail.type !== fragment.type || lastDetail.index !== fragment.index) {
    sizeLimiter.countText(JSON.stringify(fragment));
    details.push(fragment);
    return;
  }
  const mergedText = (lastDetail[field] ?? '') + sizeLimiter.countText(fragment[field] ?? '');
  Object.assign(lastDetail, Object.fromEntries(Object.entries(fragment).filter(([, value]) => value)), {
    [field]: mergedText,
  });
}
