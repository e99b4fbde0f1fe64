import type { LanguageModelV4Message as Message, SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { HistoryEntry } from '#libs/session';
import { parseJsonObject } from '../json.js';
import type { ModelRequest } from '../model.js';
import { sanitizeToolName, BLANK_REPLY_TEXT } from '../sanitize.js';
import type { StoredBlock } from './stored-block.js';

type EntryWithRole<Role> = Extract<HistoryEntry, { role: Role }>;
type MessageContent<Role> = Extract<Message, { role: Role }>['content'];

const PORTABLE_ID_PATTERN = /^[\w-]{1,64}$/;

export function buildPrompt(
  { instructions, history }: ModelRequest,
  modelId: string,
  hasToolErrorFlag = false,
): Message[] {
  const prompt: Message[] = instructions ? [{ role: 'system', content: instructions }] : [];
  const callIds = new CallIdMapper();
  for (const entry of history) {
    const lastMessage = prompt.at(-1);
    if (entry.role === 'user') prompt.push({ role: 'user', content: toUserContent(entry) });
    else if (entry.role === 'assistant')
      prompt.push({ role: 'assistant', content: toAssistantContent(entry, modelId, callIds) });
    // Gemini requires the results of a batch in one message, with steering only after it.
    else if (lastMessage?.role === 'tool') lastMessage.content.push(toToolResultPart(entry, callIds, hasToolErrorFlag));
    else prompt.push({ role: 'tool', content: [toToolResultPart(entry, callIds, hasToolErrorFlag)] });
  }
  return prompt;
}

/**
 * Asks for caching of the shared instructions and of the whole prompt. The end of the previous prompt is marked as well,
 * because Anthropic looks only 20 blocks back for it, and one batch of calls or of steering can be longer.
 */
export function addCacheMarkers(
  prompt: Message[],
  cacheOptions: SharedV4ProviderOptions,
  sharedInstructionsLength?: number,
): void {
  const system = prompt[0]?.role === 'system' ? prompt[0] : undefined;
  if (system && sharedInstructionsLength) {
    prompt.splice(1, 0, { role: 'system', content: system.content.slice(sharedInstructionsLength) });
    system.content = system.content.slice(0, sharedInstructionsLength);
  }
  const previousEndIndex = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  for (const message of [system, prompt[previousEndIndex], prompt.at(-1)])
    if (message) message.providerOptions = cacheOptions;
}

/** Replaces call ids that are duplicated or do not match `PORTABLE_ID_PATTERN`, which Anthropic rejects. */
class CallIdMapper {
  private readonly usedIds = new Set<string>();
  private readonly assignedIds = new Map<string, string>();

  assignId(id: string): string {
    let assignedId = id;
    for (
      let suffix = this.usedIds.size;
      this.usedIds.has(assignedId) || !PORTABLE_ID_PATTERN.test(assignedId);
      suffix++
    )
      assignedId = `call_${suffix}`;
    this.usedIds.add(assignedId);
    this.assignedIds.set(id, assignedId);
    return assignedId;
  }

  getAssignedId(id: string): string {
    return this.assignedIds.get(id) ?? id;
  }
}

const toUserContent = ({ text, files = [] }: EntryWithRole<'user'>): MessageContent<'user'> => [
  { type: 'text', text: text.toWellFormed() },
  ...files.map(({ name, mediaType, base64 }) => ({
    type: 'file' as const,
    filename: name,
    mediaType,
    data: { type: 'data' as const, data: base64 },
  })),
];

function toAssistantContent(
  entry: EntryWithRole<'assistant'>,
  modelId: string,
  callIds: CallIdMapper,
): MessageContent<'assistant'> {
  const { text, toolCalls, reasoning } = entry;
  const blocks: StoredBlock[] =
    reasoning?.model === modelId
      ? (reasoning.data as StoredBlock[])
      : [{ type: 'text', length: text.length }, ...toolCalls.map(() => ({ type: 'call' }) as const)];

  const content: MessageContent<'assistant'> = [];
  let textOffset = 0;
  let callIndex = 0;
  for (const { signed: providerOptions, ...block } of blocks) {
    if (block.type === 'reasoning') {
      content.push({ ...block, providerOptions });
    } else if (block.type === 'text') {
      const blockText = text.slice(textOffset, (textOffset += block.length)).toWellFormed();
      if (blockText.trim()) content.push({ type: 'text', text: blockText, providerOptions });
    } else {
      const call = toolCalls[callIndex++]!;
      const input = parseJsonObject(call.arguments.toWellFormed()) ?? {};
      const [toolCallId, toolName] = [callIds.assignId(call.id), sanitizeToolName(call.name)];
      content.push({ type: 'tool-call', toolCallId, toolName, input, providerOptions });
    }
  }
  return content.some(({ type }) => type !== 'reasoning') ? content : [{ type: 'text', text: BLANK_REPLY_TEXT }];
}

const toToolResultPart = (
  { callId, name, result }: EntryWithRole<'tool'>,
  callIds: CallIdMapper,
  hasToolErrorFlag: boolean,
): MessageContent<'tool'>[number] => ({
  type: 'tool-result',
  toolCallId: callIds.getAssignedId(callId),
  toolName: sanitizeToolName(name),
  output: {
    type: hasToolErrorFlag && result.outcome !== 'ok' ? 'error-text' : 'text',
    value: result.text.toWellFormed(),
  },
});
