import {
  escapeFences,
  quoteLines,
  renderMarkup,
  wrapLines,
  type MarkupRules,
  type MessageFormatter,
} from '../../text/rich-text.js';

const DELIMITERS = { bold: '**', italic: '*', strike: '~~' } as const;
/** A bare URL is matched first, because a backslash inside one would break it. */
const SPECIAL_CHARACTER_PATTERN = /(https?:\/\/[^\s<>*`|[\]]+)|[\\*_~`|<[\]]|(?<=^ {0,8})[>#-]/gm;

const markupRules: MarkupRules = {
  escapeText: (text) => text.replace(SPECIAL_CHARACTER_PATTERN, (match, url?: string) => url ?? `\\${match}`),
  applyStyle(style, renderedText, rawText) {
    switch (style.kind) {
      case 'block':
        return `\`\`\`${style.language ?? ''}\n${escapeFences(rawText)}\n\`\`\``;
      case 'code':
        return rawText.includes('`') ? `\`\` ${escapeFences(rawText)} \`\`` : `\`${rawText}\``;
      case 'link':
        // Discord does not render a masked link whose label is a URL.
        if (/^https?:/i.test(rawText) || !/^https?:/i.test(style.url))
          return rawText === style.url ? rawText : `${renderedText} (${style.url})`;
        return `[${renderedText}](<${style.url}>)`;
      case 'quote':
        return quoteLines(renderedText);
      default:
        return wrapLines(DELIMITERS[style.kind], renderedText);
    }
  },
};

export const formatter: MessageFormatter<string> = {
  maxSize: 2000,
  renderText: (richText) => renderMarkup(richText, markupRules),
  getSize: (text) => text.length,
};
