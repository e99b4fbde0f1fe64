import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { truncateText, type HistoryEntry, type MessageKind, type Sender } from '#libs/session';
import type { Tool } from '../tools/tool.js';
import type { Model } from './model.js';

const TOOL_DURATION_MS = 4000;
const REPORT_STEP_COUNT = 5;
const REPORT_STEP_MS = 3000;
const CHUNK_INTERVAL_MS = 15;
const MAX_QUOTES = 20;
const MAX_QUOTE_CHARS = 200;

const slowLookupTool: Tool = {
  name: 'slow_lookup',
  description: 'A demo tool that only waits, which leaves time to send another message.',
  idempotent: true,
  execute: (_args, { signal }) => sleep(TOOL_DURATION_MS, 'The demo lookup is done.', { signal }),
};

const slowReportTool: Tool = {
  name: 'slow_report',
  description: 'A demo tool that waits as a background task.',
  idempotent: true,
  background: true,
  async execute(_args, context) {
    for (let step = 1; step <= REPORT_STEP_COUNT; step++) {
      context.reportProgress(`Step ${step} of ${REPORT_STEP_COUNT}`);
      await sleep(REPORT_STEP_MS, undefined, { signal: context.signal });
    }
    return 'The demo report is done.';
  },
};

export const DEMO_TOOLS: Tool[] = [slowLookupTool, slowReportTool];

/** The tool that a scripted model calls for user entries with these texts. An event needs none. */
export function selectDemoTool(entryTexts: string[]): string | undefined {
  const messages = entryTexts.map(parseEntry).filter(({ kind }) => kind !== 'event');
  if (messages.length === 0) return undefined;
  return (messages.some(({ text }) => /\bin the background\b/i.test(text)) ? slowReportTool : slowLookupTool).name;
}

/** A scripted model: it calls one slow tool, then lists the messages in its history and marks the steered ones. */
export const demoModel: Model = {
  async generateMessage({ history, tools, signal, onText }) {
    const entriesSinceReply = history.slice(history.findLastIndex(isReply) + 1);
    const lastResultIndex = entriesSinceReply.findLastIndex((entry) => entry.role === 'tool');
    const lastResult = entriesSinceReply[lastResultIndex];
    const hasToolResult = lastResult?.role === 'tool' && !['aborted', 'skipped'].includes(lastResult.result.outcome);

    const toolName = selectDemoTool(entriesSinceReply.flatMap((entry) => (entry.role === 'user' ? entry.text : [])));
    if (toolName && !hasToolResult && tools.some(({ name }) => name === toolName)) {
      return { text: '', toolCalls: [{ id: `demo_${randomUUID()}`, name: toolName, arguments: '{}' }] };
    }

    const quotes = entriesSinceReply.flatMap((entry, index) =>
      entry.role === 'user'
        ? `- ${formatQuote(entry.text)}${hasToolResult && index > lastResultIndex ? ' (steered in)' : ''}`
        : [],
    );
    const heading = `[demo model] I saw ${quotes.length} ${quotes.length === 1 ? 'message' : 'messages'}:`;
    const omittedCount = quotes.splice(MAX_QUOTES).length;
    const text = [heading, ...quotes, ...(omittedCount ? [`- and ${omittedCount} more`] : [])].join('\n');
    for (const chunk of text.match(/[^]{1,12}/gu)!) {
      await sleep(CHUNK_INTERVAL_MS, undefined, { signal });
      onText(chunk);
    }
    return { text, toolCalls: [] };
  },
};

const isReply = (entry: HistoryEntry): boolean => entry.role === 'assistant' && entry.toolCalls.length === 0;

function parseEntry(entryText: string): { text: string; sender?: Sender; kind?: MessageKind } {
  const [header = '', json = '{}'] = /^\[message-from (\{[^\n]*\})\]\n/.exec(entryText) ?? [];
  const { sender, kind } = JSON.parse(json) as { sender?: Sender; kind?: MessageKind };
  return { text: entryText.slice(header.length), sender, kind };
}

function formatQuote(entryText: string): string {
  const { text, sender, kind } = parseEntry(entryText);
  const quotedText = JSON.stringify(truncateText(text, MAX_QUOTE_CHARS));
  const senderLabel = kind ?? sender?.name ?? sender?.id;
  return senderLabel ? `${senderLabel}: ${quotedText}` : quotedText;
}
