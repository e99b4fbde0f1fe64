// What the adapters' translators share: a message's content, and the wording of its descriptions.
import type { ChatMessage, QuotedMessage } from './platform.js';

export type Content = Partial<Pick<ChatMessage, 'text' | 'files' | 'descriptions' | 'unsupportedContent'>>;
export type MergedContent = Content & Required<Pick<Content, 'text' | 'files' | 'descriptions'>>;

/** For content that is newer than the platform's SDK. */
export const UNKNOWN_CONTENT: Content = { unsupportedContent: 'this kind of content' };

export const joinTexts = (texts: (string | null | undefined)[], separator = '\n'): string =>
  texts.filter(Boolean).join(separator);

export function mergeContent(parts: Content[]): MergedContent {
  const unsupportedNames = new Set(parts.map(({ unsupportedContent }) => unsupportedContent));
  return {
    text: joinTexts(parts.map(({ text }) => text)),
    files: parts.flatMap(({ files = [] }) => files),
    descriptions: parts.flatMap(({ descriptions = [] }) => descriptions),
    unsupportedContent: joinTexts([...unsupportedNames], ' or ') || undefined,
  };
}

export const describeItem = (label: string, ...details: (string | null | undefined)[]): Content => ({
  descriptions: [joinTexts([label, joinTexts(details, ', ')], ': ')],
});

export const describePoll = (question: string | undefined, options: (string | null | undefined)[]): Content =>
  describeItem('A poll', `${question} (${joinTexts(options, ' / ')})`);

export const formatTable = (rows: string[][]): string => rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n');

export const formatLink = (label: string | undefined, url: string): string =>
  label && label !== url ? `${label} (${url})` : url;

type QuotedContent = Pick<QuotedMessage, 'text' | 'files'>;

/** It omits `unsupportedContent`, which the forwarding message reports. */
export const formatForwardedContent = ({ text, descriptions, files }: MergedContent): QuotedContent => ({
  text: joinTexts([text, ...descriptions.map((description) => `[${description}]`)]),
  files,
});

/** It names `unsupportedContent`, because the sender of a reply gets no notice for it. */
export const formatRepliedContent = (content: MergedContent): QuotedContent =>
  formatForwardedContent(
    content.unsupportedContent
      ? mergeContent([content, describeItem('Not shown', content.unsupportedContent)])
      : content,
  );
