// Converts Block Kit to Slack's own text markup. A block type that a newer SDK adds fails the type check.
import type {
  AnyBlock,
  DataTableBlock,
  KnownBlock,
  RichTextBlockElement,
  RichTextElement,
  TextObject,
} from '@slack/web-api';
import { quoteLines } from '../../text/rich-text.js';
import {
  describeItem,
  formatTable,
  joinTexts,
  mergeContent,
  UNKNOWN_CONTENT,
  type Content,
  type MergedContent,
} from '../content.js';
import { escapeText } from './formatter.js';

export const readBlocks = (blocks: (AnyBlock | undefined)[] = []): MergedContent =>
  mergeContent(blocks.map((block) => (block ? readBlock(block as KnownBlock) : {})));

function readBlock(block: KnownBlock): Content {
  switch (block.type) {
    case 'rich_text':
      return { text: joinTexts(block.elements.map(formatRichText)) };
    case 'markdown':
      return { text: escapeText(block.text) };
    case 'header':
    case 'alert':
      return readTexts(block.text);
    case 'section':
      return readTexts(block.text, ...(block.fields ?? []));
    case 'context':
      return readTexts(...block.elements.filter((element) => element.type !== 'image'));
    case 'table':
    case 'data_table':
      return { text: formatTable(block.rows.map((cells) => cells.map(formatCell))) };
    case 'card':
      return readTexts(block.title, block.subtitle, block.body);
    case 'carousel':
      return readBlocks(block.elements);
    case 'container':
      return mergeContent([
        readTexts(block.title, block.subtitle),
        readBlocks([block.rich_text_title, ...block.child_blocks]),
      ]);
    case 'layout':
      return readBlocks(block.rows.flatMap(({ items }) => items.map((item) => item.block)));
    case 'task_card':
      return mergeContent([{ text: escapeText(block.title) }, readBlocks([block.details, block.output])]);
    case 'plan':
      return describeItem('A plan', block.title, ...(block.tasks ?? []).map(({ title }) => title as string));
    case 'image':
      return describeItem('An image', block.title?.text, block.alt_text);
    case 'data_visualization':
      return describeItem('A chart', block.title);
    case 'video':
      return describeItem('A link to a video', block.title.text, block.title_url);
    case 'file':
      return { unsupportedContent: 'a file that is stored outside Slack' };
    case 'actions':
    case 'context_actions':
    case 'input':
    case 'auth_provider':
    case 'divider':
      return {};
    default:
      block satisfies never;
      return UNKNOWN_CONTENT;
  }
}

const readTexts = (...objects: (TextObject | undefined)[]): Content => ({
  text: joinTexts(objects.map((object) => (object?.type === 'plain_text' ? escapeText(object.text) : object?.text))),
});

/** An empty cell may be null. */
function formatCell(cell: DataTableBlock['rows'][number][number] | null): string {
  if (!cell) return '';
  if (cell.type === 'rich_text') return readBlocks([cell]).text.replaceAll('\n', ' ');
  if (cell.type === 'action_cell') return escapeText(cell.element.text.text);
  return escapeText(cell.type === 'raw_number' ? String(cell.value) : cell.text);
}

function formatRichText(element: RichTextBlockElement): string {
  if (element.type === 'rich_text_list') {
    const getMarker = (index: number): string => (element.style === 'ordered' ? `${index + 1}.` : '•');
    return element.elements.map((item, index) => `${getMarker(index)} ${formatRichText(item)}`).join('\n');
  }
  const text = element.elements.map(formatInlineElement).join('');
  if (element.type === 'rich_text_preformatted') return `\`\`\`\n${text}\n\`\`\``;
  return element.type === 'rich_text_quote' ? quoteLines(text) : text;
}

function formatInlineElement(element: RichTextElement): string {
  switch (element.type) {
    case 'user':
    case 'canvas_user_mention':
      return `<@${element.user_id}>`;
    case 'channel':
      return `<#${element.channel_id}>`;
    case 'usergroup':
      return `<@${element.usergroup_id}>`;
    case 'broadcast':
      return `<!${element.range}>`;
    case 'emoji':
      return `:${element.name}:`;
    case 'color':
      return escapeText(element.value);
    case 'date':
      return escapeText(element.fallback ?? new Date(element.timestamp * 1000).toISOString());
    default: {
      // Plain text, and the many kinds of link.
      const { text = '', url } = element as { text?: string; url?: string };
      return url ? `<${escapeText(url)}|${escapeText(text)}>` : escapeText(text);
    }
  }
}
