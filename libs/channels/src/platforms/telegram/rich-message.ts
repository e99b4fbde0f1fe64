// Converts a `rich_message`, which has blocks and no `text`.
import type { RichBlock, RichBlockCaption, RichBlockListItem, RichText } from 'grammy/types';
import { quoteLines } from '../../text/rich-text.js';
import {
  describeItem,
  formatLink,
  formatTable,
  joinTexts,
  mergeContent,
  UNKNOWN_CONTENT,
  type Content,
  type MergedContent,
} from '../content.js';
import { readDocument, readPhoto, readVoice } from './files.js';

export const readRichBlocks = (blocks: RichBlock[]): MergedContent => mergeContent(blocks.map(readBlock));

function readBlock(block: RichBlock): Content {
  switch (block.type) {
    case 'paragraph':
    case 'heading':
    case 'footer':
    case 'thinking':
      return { text: formatText(block.text) };
    case 'pre':
      return { text: `\`\`\`${block.language ?? ''}\n${formatText(block.text)}\n\`\`\`` };
    case 'mathematical_expression':
      return { text: block.expression };
    case 'list':
      return mergeContent(block.items.map(readListItem));
    case 'blockquote':
    case 'expandable_blockquote': {
      const content = readRichBlocks(block.blocks);
      return { ...content, text: quoteLines(joinTexts([content.text, formatText(block.credit)])) };
    }
    case 'pullquote':
      return { text: quoteLines(joinTexts([formatText(block.text), formatText(block.credit)])) };
    case 'table': {
      const rows = block.cells.map((cells) => cells.map(({ text }) => formatText(text)));
      return { text: joinTexts([formatText(block.caption), formatTable(rows)]) };
    }
    case 'details':
      return mergeContent([{ text: formatText(block.summary) }, readRichBlocks(block.blocks)]);
    case 'collage':
    case 'slideshow':
      return addCaption(readRichBlocks(block.blocks), block.caption);
    case 'photo':
      return addCaption(readPhoto(block.photo), block.caption);
    case 'document':
      return addCaption(readDocument(block.document), block.caption);
    case 'voice_note':
      return addCaption(readVoice(block.voice_note), block.caption);
    case 'map':
      return addCaption(
        describeItem('A map', `${block.location.latitude}, ${block.location.longitude}`),
        block.caption,
      );
    case 'buttons':
      return describeItem('Buttons', ...block.buttons.map(({ text }) => formatText(text)));
    case 'animation':
      return addCaption({ unsupportedContent: 'an animation' }, block.caption);
    case 'audio':
      return addCaption({ unsupportedContent: 'audio' }, block.caption);
    case 'video':
      return addCaption({ unsupportedContent: 'a video' }, block.caption);
    case 'divider':
    case 'anchor':
      return {};
    default:
      block satisfies never;
      return UNKNOWN_CONTENT;
  }
}

function readListItem({ label, blocks, has_checkbox, is_checked }: RichBlockListItem): Content {
  const content = readRichBlocks(blocks);
  const checkbox = has_checkbox && (is_checked ? '[x]' : '[ ]');
  return { ...content, text: joinTexts([label, checkbox, content.text], ' ') };
}

const addCaption = (content: Content, caption?: RichBlockCaption): Content =>
  mergeContent([content, { text: joinTexts([formatText(caption?.text), formatText(caption?.credit)]) }]);

function formatText(richText: RichText = ''): string {
  if (typeof richText === 'string') return richText;
  if (Array.isArray(richText)) return richText.map((part) => formatText(part)).join('');
  switch (richText.type) {
    case 'url':
      return formatLink(formatText(richText.text), richText.url);
    case 'custom_emoji':
      return richText.alternative_text;
    case 'mathematical_expression':
      return richText.expression;
    case 'button':
      return formatText(richText.button.text);
    case 'anchor':
      return '';
    default:
      return formatText(richText.text);
  }
}
