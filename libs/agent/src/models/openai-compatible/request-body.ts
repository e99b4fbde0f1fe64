import type { EndpointConfig } from '#libs/config';
import type { HistoryEntry, ModelFile, ToolCall } from '#libs/session';
import type { ToolSpec } from '../../run.js';
import { parseJsonObject } from '../json.js';
import { getModelId, type ModelRequest } from '../model.js';
import { sanitizeToolName, NO_PARAMETERS, BLANK_REPLY_TEXT } from '../sanitize.js';
import type { ReasoningFields } from './reasoning.js';
import { RequestBuffer } from './request-buffer.js';
import type { RequestForms } from './request-forms.js';

const SKIP_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } };
const FILE_PART_END = '"}}';
const CONTENT_END = ']}';

const toolsJsonCache = new WeakMap<readonly ToolSpec[], string>();

const serializeTools = (tools: readonly ToolSpec[]): string =>
  toolsJsonCache.getOrInsertComputed(tools, () => JSON.stringify(tools.map(toFunctionTool)));

/** Each entry is serialized and encoded once, so a request repeats the previous request's history byte for byte. */
export function createRequestSerializer(
  config: EndpointConfig,
  forms: RequestForms,
): (request: ModelRequest) => Buffer {
  const bodyPrefix = JSON.stringify(getStaticFields(config, forms)).slice(0, -1);
  const modelId = getModelId(config);
  // A history is append-only, or is a new array.
  const buffers = new WeakMap<readonly HistoryEntry[], RequestBuffer>();

  return ({ instructions, history, tools }) => {
    const system = instructions ? JSON.stringify({ role: 'system', content: instructions }) : '';
    const toolsField = tools.length ? `"tools":${serializeTools(tools)},` : '';
    const buffer = buffers.getOrInsertComputed(history, () => new RequestBuffer());
    buffer.setHead(`${bodyPrefix},${toolsField}"messages":[${system}${system && history.length > 0 ? ',' : ''}`);
    for (const entry of history.slice(buffer.messageCount))
      buffer.appendMessage(...serializeMessage(entry, modelId, forms));
    return buffer.getBody();
  };
}

/** An option that is null removes its field, for a provider that rejects the field. */
function getStaticFields({ name, maxOutputTokens, options }: EndpointConfig, forms: RequestForms): object {
  const limitField = forms.has('max-completion-tokens') ? 'max_completion_tokens' : 'max_tokens';
  const fields = { stream_options: { include_usage: true }, [limitField]: maxOutputTokens, ...options };
  const includedFields = Object.entries(fields).filter(([, value]) => value !== null);
  return { ...Object.fromEntries(includedFields), model: name, stream: true };
}

/** Base64 needs no escaping, so it bypasses `JSON.stringify`, which would scan and copy it. */
function serializeMessage(entry: HistoryEntry, modelId: string, forms: RequestForms): [string, ...string[]] {
  const json = JSON.stringify(toMessage(entry, modelId, forms));
  if (entry.role !== 'user' || !entry.files) return [json];
  const fileParts = entry.files.flatMap((file) => [
    `,${JSON.stringify(toEmptyFilePart(file)).slice(0, -FILE_PART_END.length)}`,
    file.base64,
    FILE_PART_END,
  ]);
  return [json.slice(0, -CONTENT_END.length), ...fileParts, CONTENT_END];
}

/** A user message's files are left to `serializeMessage`. */
function toMessage(entry: HistoryEntry, modelId: string, forms: RequestForms): object {
  if (entry.role === 'tool') {
    return { role: 'tool', tool_call_id: entry.callId, content: entry.result.text.toWellFormed() };
  }
  const text = entry.text.toWellFormed();
  if (entry.role === 'user') {
    return { role: 'user', content: entry.files ? [{ type: 'text', text }] : text };
  }

  const {
    calls: extraContents,
    thinkBlock = '',
    ...reasoning
  } = (entry.reasoning?.model === modelId ? entry.reasoning.data : {}) as ReasoningFields;
  if (forms.has('empty-reasoning-content')) reasoning.reasoning_content ??= '';
  if (forms.has('no-reasoning-field')) delete reasoning.reasoning;
  const prefix = thinkBlock.toWellFormed();
  if (entry.toolCalls.length === 0)
    return { role: 'assistant', content: prefix + (text.trim() ? text : BLANK_REPLY_TEXT), ...reasoning };

  // Gemini signs only the first call of a batch.
  const firstCallDefault = forms.has('skip-signature') ? SKIP_SIGNATURE : undefined;
  const calls = entry.toolCalls.map((call, index) =>
    toToolCall(call, extraContents?.[index] ?? (index === 0 ? firstCallDefault : undefined)),
  );
  return { role: 'assistant', content: prefix || text.trim() ? prefix + text : null, tool_calls: calls, ...reasoning };
}

/** Its last value is a data URL that lacks the data. */
function toEmptyFilePart({ name = 'file.pdf', mediaType }: ModelFile): object {
  const url = `data:${mediaType};base64,`;
  if (mediaType.startsWith('image/')) return { type: 'image_url', image_url: { url } };
  return { type: 'file', file: { filename: name, file_data: url } };
}

const toToolCall = (call: ToolCall, extraContent: unknown): object => ({
  id: call.id,
  type: 'function',
  function: {
    name: sanitizeToolName(call.name),
    arguments: parseJsonObject(call.arguments) ? call.arguments.toWellFormed() : '{}',
  },
  extra_content: extraContent,
});

const toFunctionTool = ({ name, description, parameters = NO_PARAMETERS }: ToolSpec): object => ({
  type: 'function',
  function: { name, description, parameters },
});
