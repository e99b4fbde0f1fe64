// Estimates, for providers that report no usage and for what came after their last report.
import { getEntryAttachments, isSentAsFile, type Attachment, type HistoryEntry } from '#libs/session';
import { MAX_INLINE_CHARS } from '../../file-loader.js';
import { createIncrementalReducer } from '../../models/incremental-reducer.js';
import type { Prompt } from '../../models/model.js';

const BYTES_PER_TOKEN = 4;
const TOKENS_PER_ENTRY = 4;
const TOKENS_PER_FILE = 1500;
/** Reserved against `limits.tokensPerMinute` until the provider reports the real count. */
export const DEFAULT_OUTPUT_TOKENS = 1000;

export const estimateTextTokens = (text: string): number => Buffer.byteLength(text) / BYTES_PER_TOKEN;

export const estimateHistoryTokens = createIncrementalReducer(0, (sum, entry) => sum + estimateEntryTokens(entry));

export const estimatePromptTokens = ({ instructions = '', history, tools }: Prompt): number =>
  estimateTextTokens(instructions + JSON.stringify(tools)) + estimateHistoryTokens(history);

export function estimateEntryTokens(entry: HistoryEntry): number {
  let tokens = TOKENS_PER_ENTRY + estimateTextTokens((entry.role === 'tool' ? entry.result : entry).text);
  if (entry.role === 'assistant') for (const call of entry.toolCalls) tokens += estimateTextTokens(call.arguments);
  for (const attachment of getEntryAttachments(entry) ?? []) tokens += estimateFileTokens(attachment);
  return tokens;
}

const estimateFileTokens = (attachment: Attachment): number =>
  isSentAsFile(attachment) ? TOKENS_PER_FILE : Math.min(attachment.size, MAX_INLINE_CHARS) / BYTES_PER_TOKEN;

/** The entries after the model's own last message. The provider has neither counted nor accepted them. */
export const getEntriesSinceModelMessage = (history: readonly HistoryEntry[]): HistoryEntry[] =>
  history.slice(history.findLastIndex((entry) => entry.role === 'assistant' && !entry.isClosing) + 1);
