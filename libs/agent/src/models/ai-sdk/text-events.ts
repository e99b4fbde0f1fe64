// Where each provider's stream events hold the message's text, its reasoning and its calls' arguments.

/** The text in one event. */
export interface EventText {
  text: string;
  /** It is reasoning or a call's arguments, which are not streamed to readers. */
  isHidden?: boolean;
  /** Present if the event is nothing but a fragment of one block's text. */
  fragment?: { blockId: unknown; replaceText(text: string): void };
}

/** Returns `'unused'` for an event that adds nothing to the message. It may throw for an event of an unexpected shape. */
export type TextReader = (event: never) => EventText | 'unused' | undefined;

const ANTHROPIC_TEXT_FIELDS = new Map([
  ['text_delta', 'text'],
  ['thinking_delta', 'thinking'],
  ['input_json_delta', 'partial_json'],
]);

const OPENAI_TEXT_TYPE = 'response.output_text.delta';
const OPENAI_HIDDEN_TEXT_TYPES = new Set([
  'response.function_call_arguments.delta',
  'response.reasoning_summary_text.delta',
]);
/** They carry only the response's id, or repeat other events. The package tries each against up to 25 schemas. */
const OPENAI_UNUSED_TYPES = new Set([
  'response.created',
  'response.in_progress',
  'response.content_part.added',
  'response.content_part.done',
  'response.output_text.done',
  'response.function_call_arguments.done',
  'response.reasoning_summary_text.done',
]);

interface AnthropicEvent {
  type: string;
  index: number;
  delta?: { type: string } & Record<string, string>;
}

interface OpenAiEvent {
  type: string;
  item_id: string;
  output_index?: number;
  summary_index?: number;
  delta: string;
}

interface GoogleEvent {
  candidates?: { content?: { parts?: { text?: string; thought?: boolean }[] } }[];
}

export function readAnthropicText({ type, index, delta }: AnthropicEvent): EventText | 'unused' | undefined {
  if (type === 'ping') return 'unused';
  const field = delta && ANTHROPIC_TEXT_FIELDS.get(delta.type);
  if (!field) return undefined;
  return {
    text: delta[field]!,
    isHidden: field !== 'text',
    fragment: { blockId: `${field} ${index}`, replaceText: (text) => (delta[field] = text) },
  };
}

export function readOpenAiText(event: OpenAiEvent): EventText | 'unused' | undefined {
  const { type, item_id: itemId, summary_index: summaryIndex } = event;
  if (OPENAI_UNUSED_TYPES.has(type)) return 'unused';
  const isHidden = OPENAI_HIDDEN_TEXT_TYPES.has(type);
  if (!isHidden && type !== OPENAI_TEXT_TYPE) return undefined;
  const blockId = isHidden ? `${type} ${itemId} ${event.output_index} ${summaryIndex}` : itemId;
  return { text: event.delta, isHidden, fragment: { blockId, replaceText: (text) => (event.delta = text) } };
}

/** Any event may also have a signature, a call or the finish reason. */
export function readGoogleText({ candidates: [candidate] = [] }: GoogleEvent): EventText | undefined {
  const parts = candidate?.content?.parts;
  if (!parts) return undefined;
  const text = parts.map((part) => (part.thought ? '' : (part.text ?? ''))).join('');
  const isFragment =
    text !== '' && !('finishReason' in candidate) && parts.length === 1 && Object.keys(parts[0]!).length === 1;
  return {
    text,
    fragment: isFragment ? { blockId: 0, replaceText: (merged) => (parts[0]!.text = merged) } : undefined,
  };
}
