import type { MessageEntity } from 'grammy/types';
import { isCode, type Mark, type MessageFormatter, type RichText } from '../../text/rich-text.js';

const MAX_MESSAGE_LENGTH = 4096;
/** Telegram drops the formatting after this many. */
const MAX_ENTITIES = 100;
const MENTION_PATTERN = /(?<![A-Za-z0-9_])@(?=\w)/g;
const URL_PATTERN = /https?:\/\/[^\s<>"]*[^\s<>"'.,:;!?)\]]/gi;

/** The formatting is separate from the text, so there is nothing to escape. */
export interface TelegramText {
  text: string;
  entities: MessageEntity[];
}

const ENTITY_TYPES = {
  bold: 'bold',
  italic: 'italic',
  strike: 'strikethrough',
  code: 'code',
  quote: 'blockquote',
} as const;

function createEntity(mark: Mark): MessageEntity {
  const range = { offset: mark.start, length: mark.end - mark.start };
  if (mark.kind === 'link') return { type: 'text_link', url: mark.url, ...range };
  if (mark.kind === 'block') return { type: 'pre', language: mark.language, ...range };
  return { type: ENTITY_TYPES[mark.kind], ...range };
}

/** Telegram pings any @name outside code. A full-width sign has the same length, so entities' offsets stay valid. */
export const escapeMentions = (text: string, isExempt: (index: number) => boolean = () => false): string =>
  text.replace(MENTION_PATTERN, (sign, index: number) => (isExempt(index) ? sign : '＠'));

/** `escapeMentions` would break a bare URL that contains "@", so that URL becomes a link to the original. */
function createLinksForEscapedUrls({ text, marks }: RichText): Mark[] {
  const codeAndLinkMarks = marks.filter((mark) => isCode(mark) || mark.kind === 'link');
  return [...text.matchAll(URL_PATTERN)]
    .filter(([url]) => escapeMentions(url) !== url)
    .map(({ 0: url, index }): Mark => ({ kind: 'link', url, start: index, end: index + url.length }))
    .filter((link) => !codeAndLinkMarks.some(({ start, end }) => start < link.end && link.start < end));
}

function renderText(richText: RichText): TelegramText {
  const codeMask = new Uint8Array(richText.text.length);
  for (const { start, end } of richText.marks.filter(isCode)) codeMask.fill(1, start, end);
  return {
    text: escapeMentions(richText.text, (index) => codeMask[index] === 1),
    entities: [...richText.marks, ...createLinksForEscapedUrls(richText)]
      .toSorted((a, b) => a.start - b.start)
      .map(createEntity),
  };
}

export const formatter: MessageFormatter<TelegramText> = {
  maxSize: MAX_MESSAGE_LENGTH,
  renderText,
  getSize: ({ text, entities }) => Math.max(text.length, (entities.length * MAX_MESSAGE_LENGTH) / MAX_ENTITIES),
};
