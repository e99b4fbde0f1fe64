import {
  escapeFences,
  quoteLines,
  renderMarkup,
  wrapLines,
  type MarkupRules,
  type MessageFormatter,
} from '../../text/rich-text.js';

/** The limit of the section block above an approval's buttons. Other messages allow slightly more. */
const MAX_LENGTH = 3000;
/** `chat.update` counts UTF-8 bytes. */
const MAX_EDIT_BYTES = 4000;
const ENTITIES = { '&': '&amp;', '<': '&lt;', '>': '&gt;' } as const;
const DELIMITERS = { bold: '*', italic: '_', strike: '~' } as const;

/** Every mention is written in angle brackets, so this also prevents pings. */
export const escapeText = (text: string): string =>
  text.replace(/[&<>]/g, (character) => ENTITIES[character as keyof typeof ENTITIES]);

const markupRules: MarkupRules = {
  escapeText,
  applyStyle(style, renderedText, rawText) {
    switch (style.kind) {
      case 'block':
        return `\`\`\`\n${escapeFences(escapeText(rawText))}\n\`\`\``;
      case 'code':
        return rawText.includes('`') ? renderedText : wrapLines('`', renderedText);
      case 'link':
        return `<${escapeText(style.url)}|${escapeText(rawText).replaceAll('\n', ' ')}>`;
      case 'quote':
        return quoteLines(renderedText);
      default:
        return wrapLines(DELIMITERS[style.kind], renderedText);
    }
  },
};

export const formatter: MessageFormatter<string> = {
  maxSize: MAX_LENGTH,
  renderText: (richText) => renderMarkup(richText, markupRules),
  getSize: (text) => Math.max(text.length, Math.ceil((Buffer.byteLength(text) * MAX_LENGTH) / MAX_EDIT_BYTES)),
};

/** Converts Slack's markup for mentions, links and entities to the text that the sender saw. */
export function decodeSlackText(text: string): string {
  const unlinkedText = text.replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => {
    if (/^[@#!]/.test(target)) return target[0]!.replace('!', '@') + (label?.replace(/^[@#]/, '') || target.slice(1));
    if (!label) return target;
    return target.replace(/^\w+:(\/\/)?/, '') === label || target === label ? label : `${label} (${target})`;
  });
  return unlinkedText.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
}
