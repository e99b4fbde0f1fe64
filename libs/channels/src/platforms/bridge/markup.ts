import { escapeFences, quoteLines, wrapLines, type MarkupRules } from '../../text/rich-text.js';

const MARKDOWN_DELIMITERS = { bold: '**', italic: '*', strike: '~~' } as const;
const WHATSAPP_DELIMITERS = { bold: '*', italic: '_', strike: '~' } as const;
/** A bare URL is matched first, because a backslash inside one would break it. */
const SPECIAL_CHARACTER_PATTERN = /(https?:\/\/[^\s<>*`|[\]]+)|[\\*_~`|[\]]|&(?=#?\w+;)|(?<=^ {0,8})[>#]/gm;

/** Slack's and Discord's syntax, which may ping from inside code too. */
const breakMentionTags = (text: string): string => text.replace(/<(?=[@!#])|@(?=everyone|here)/g, '$&\u200b');

/** Adapters turn `@name` into a mention, and pass tags such as `<at>` through. */
const escapeMarkdown = (text: string): string =>
  text
    .replace(SPECIAL_CHARACTER_PATTERN, (match, url?: string) => url?.replaceAll('@', '%40') ?? `\\${match}`)
    .replace(/(?<!\w)@(?=\S)/g, '＠')
    .replace(/<(?=[a-z/@!#])/gi, '<\u200b');

export const markdownRules: MarkupRules = {
  escapeText: escapeMarkdown,
  applyStyle(style, renderedText, rawText) {
    switch (style.kind) {
      case 'block':
        return `\`\`\`${style.language ?? ''}\n${escapeFences(breakMentionTags(rawText))}\n\`\`\``;
      case 'code': {
        const code = breakMentionTags(rawText);
        return code.includes('`') ? `\`\` ${escapeFences(code)} \`\`` : `\`${code}\``;
      }
      case 'link': {
        if (!/^https?:/i.test(style.url)) return `${renderedText} (${escapeMarkdown(style.url)})`;
        const url = style.url.replace(/[()@]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
        return `[${renderedText}](${url})`;
      }
      case 'quote':
        return quoteLines(renderedText);
      default:
        return wrapLines(MARKDOWN_DELIMITERS[style.kind], renderedText);
    }
  },
};

/** WhatsApp has neither escapes nor labelled links. The adapter's converter writes both, which users would see. */
export const whatsAppRules: MarkupRules = {
  escapeText: (text) => text,
  applyStyle(style, renderedText, rawText) {
    switch (style.kind) {
      case 'block':
        return `\`\`\`\n${escapeFences(rawText)}\n\`\`\``;
      case 'code':
        return `\`${rawText}\``;
      case 'link':
        return rawText === style.url ? rawText : `${renderedText} (${style.url})`;
      case 'quote':
        return quoteLines(renderedText);
      default:
        return wrapLines(WHATSAPP_DELIMITERS[style.kind], renderedText);
    }
  },
};
