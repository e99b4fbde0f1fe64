// Converts between history entries and Responses API items, of which a Codex thread consists.
import { readFile } from 'node:fs/promises';
import type { HistoryEntry, ModelFile, ToolCall, Usage } from '#libs/session';
import { FileLoader, type FileSource } from '../../file-loader.js';
import { normalizeUsage } from '../../models/usage.js';
import type { ContentItem, FunctionCallOutputContentItem, ResponseItem, TokenUsageBreakdown } from './generated.js';

const PDF_NOTE = '\n\n[PDFs cannot be shown to you. Say so if it matters.]';

export type UserEntry = HistoryEntry & { role: 'user' };

const isImage = ({ mediaType }: ModelFile): boolean => mediaType.startsWith('image/');

/** Codex takes text and images, so a PDF is replaced by a note. */
export async function loadAttachments(entries: readonly HistoryEntry[], source: FileSource): Promise<HistoryEntry[]> {
  const loadedEntries = await new FileLoader(source).loadAttachments(entries);
  return loadedEntries.map((entry) =>
    entry.role === 'user' && entry.files && !entry.files.every(isImage)
      ? { role: 'user', text: entry.text + PDF_NOTE, files: entry.files.filter(isImage) }
      : entry,
  );
}

/** For an entry from `loadAttachments`. */
export const getImageUrls = (entry: HistoryEntry): string[] =>
  ((entry.role !== 'assistant' && entry.files) || []).map(
    ({ mediaType, base64 }) => `data:${mediaType};base64,${base64}`,
  );

const createContent = (text: string, entry: HistoryEntry): (ContentItem & FunctionCallOutputContentItem)[] => [
  { type: 'input_text', text },
  ...getImageUrls(entry).map((url) => ({ type: 'input_image' as const, image_url: url })),
];

export const createUserItem = (entries: readonly UserEntry[]): ResponseItem => ({
  type: 'message',
  role: 'user',
  content: entries.flatMap((entry) => createContent(entry.text, entry)),
});

export function toResponseItems(entry: HistoryEntry): ResponseItem[] {
  if (entry.role === 'user') return [createUserItem([entry])];
  if (entry.role === 'tool') {
    const output = entry.files ? createContent(entry.result.text, entry) : entry.result.text;
    return [{ type: 'function_call_output', call_id: entry.callId, output }];
  }
  const { text, toolCalls } = entry;
  const messageItem: ResponseItem = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] };
  const calls = toolCalls.map(({ id, name, arguments: args }): ResponseItem => ({
    type: 'function_call',
    call_id: id,
    name,
    arguments: args,
  }));
  return text.trim() ? [messageItem, ...calls] : calls;
}

export const extractText = (content: string | readonly object[]): string =>
  typeof content === 'string' ? content : content.map((part) => ('text' in part ? part.text : '')).join('');

export function parseToolCall(item: ResponseItem): ToolCall | undefined {
  if (item.type === 'function_call') return { id: item.call_id, name: item.name, arguments: item.arguments };
  if (item.type !== 'custom_tool_call') return undefined;
  return { id: item.call_id, name: item.name, arguments: JSON.stringify({ input: item.input }) };
}

export const parseToolOutput = (item: ResponseItem): { callId: string; text: string } | undefined =>
  item.type === 'function_call_output' || item.type === 'custom_tool_call_output'
    ? { callId: item.call_id!, text: extractText(item.output) }
    : undefined;

export const convertUsage = (counts: TokenUsageBreakdown | null): Usage | undefined =>
  normalizeUsage({
    inputTokens: counts?.inputTokens,
    outputTokens: counts?.outputTokens,
    cacheReadTokens: counts?.cachedInputTokens,
    cacheWriteTokens: counts?.cacheWriteInputTokens,
    reasoningTokens: counts?.reasoningOutputTokens,
  });

/** Instructions and tool declarations. Codex adds them to every thread, to suit that thread's grant. */
export const isDeveloperItem = (item: ResponseItem): boolean => 'role' in item && item.role === 'developer';

type RolloutLine =
  | { type: 'response_item'; payload: ResponseItem }
  | { type: 'compacted'; payload: { replacement_history: ResponseItem[] } };

/** Reads a thread's items from its rollout file, because no notification reports what a compaction kept. */
export async function readRollout(path: string): Promise<ResponseItem[]> {
  let items: ResponseItem[] = [];
  for (const text of (await readFile(path, 'utf8')).split('\n').slice(0, -1)) {
    const { type, payload } = JSON.parse(text) as RolloutLine;
    if (type === 'compacted') items = payload.replacement_history;
    if (type === 'response_item') items.push(payload);
  }
  return items.filter((item) => !isDeveloperItem(item));
}
