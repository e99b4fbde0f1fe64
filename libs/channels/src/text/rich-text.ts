export type Style =
  | { kind: 'bold' | 'italic' | 'strike' | 'code' | 'quote' }
  | { kind: 'block'; language?: string }
  | { kind: 'link'; url: string };

export type Mark = Style & { start: number; end: number };

/** Text and its formatting, stored separately so that it can be split anywhere. Marks nest, outermost first. */
export interface RichText {
  text: string;
  marks: Mark[];
}

/** Renders formatted text in a platform's own format. */
export interface MessageFormatter<Rendered> {
  /** The maximum size of a message, in UTF-16 units. */
  maxSize: number;
  renderText(richText: RichText): Rendered;
  /** The size that counts against `maxSize`. */
  getSize(rendered: Rendered): number;
}

export const createPlainText = (text: string): RichText => ({ text, marks: [] });

export const isCode = ({ kind }: Style): boolean => kind === 'code' || kind === 'block';

export function sliceRichText({ text, marks }: RichText, from: number, to: number): RichText {
  return {
    text: text.slice(from, to),
    marks: marks
      .filter(({ start, end }) => start < to && end > from)
      .map((mark) => ({ ...mark, start: Math.max(mark.start, from) - from, end: Math.min(mark.end, to) - from })),
  };
}

/** The syntax of a platform whose formatting is inline markup. */
export interface MarkupRules {
  escapeText(text: string): string;
  /** `renderedText` is the marked range with its nested markup, and `rawText` is that range without markup or escapes. */
  applyStyle(style: Style, renderedText: string, rawText: string): string;
}

export function renderMarkup({ text, marks }: RichText, rules: MarkupRules): string {
  let nextMarkIndex = 0;
  const renderRange = (from: number, to: number): string => {
    let output = '';
    let offset = from;
    while (nextMarkIndex < marks.length && marks[nextMarkIndex]!.start < to) {
      const mark = marks[nextMarkIndex++]!;
      output += rules.escapeText(text.slice(offset, mark.start));
      output += rules.applyStyle(mark, renderRange(mark.start, mark.end), text.slice(mark.start, mark.end));
      offset = mark.end;
    }
    return output + rules.escapeText(text.slice(offset, to));
  };
  return renderRange(0, text.length);
}

/** Chat markup can neither span lines nor have a space just inside its delimiters. */
export const wrapLines = (delimiter: string, text: string): string =>
  text.replace(/\S(.*\S)?/g, (line) => delimiter + line + delimiter);

export const quoteLines = (text: string): string => text.replace(/^/gm, '> ');

/** A zero-width space prevents backticks inside code from closing it. */
export const escapeFences = (code: string): string => code.replace(/`(?=`|$)/g, '`\u200b');
