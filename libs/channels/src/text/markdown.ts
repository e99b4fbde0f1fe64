import MarkdownIt, { type Token } from 'markdown-it';
import { createPlainText, type Mark, type RichText, type Style } from './rich-text.js';

const MAX_NESTING = 40;
/** Enough for a chat's 100 messages. A few characters can produce a table with many empty cells. */
const MAX_TOKENS = 200_000;
const MAX_COLUMN_PADDING = 40;
const MAX_URL_LENGTH = 1000;
const LANGUAGE_PATTERN = /^[\w+#.-]{1,30}(?=\s|$)/;

const parser = new MarkdownIt({ maxNesting: MAX_NESTING });
// Other schemes can mention a user or start an app. The parser leaves a link that fails this as text.
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url) && url.length <= MAX_URL_LENGTH;
// As in a chat, a quote ends at the first line without ">". Looking further for each quote takes quadratic time.
parser.block.ruler.before(
  'table',
  'quote_end',
  (state, _line, _end, isSilent) => isSilent && state.parentType === 'blockquote',
  { alt: ['blockquote'] },
);
parser.block.ruler.before('table', 'token_limit', (state, _line, end) => {
  if (state.tokens.length <= MAX_TOKENS) return false;
  state.line = end;
  return true;
});

const STYLES: Record<string, Style> = {
  strong: { kind: 'bold' },
  heading: { kind: 'bold' },
  em: { kind: 'italic' },
  s: { kind: 'strike' },
  blockquote: { kind: 'quote' },
};

/** Reduces Markdown to the styles that every chat supports: headings become bold, lists lines, and tables code blocks. */
export function parseMarkdown(markdown: string): RichText {
  const tokens = parser.parse(markdown, {});
  // The parser drops the content beyond either limit.
  if (tokens.length > MAX_TOKENS || tokens.some(({ level }) => level >= MAX_NESTING - 1))
    return createPlainText(markdown);
  const richText = new RichTextBuilder().buildFromTokens(tokens);
  return richText.text.trim() === '' ? createPlainText(markdown) : richText;
}

class RichTextBuilder {
  private text = '';
  private readonly marks: Mark[] = [];
  /** The open styles, innermost last. Chats cannot nest a style in itself, so a repeated style has no mark. */
  private readonly openMarks: (Mark | undefined)[] = [];
  private readonly openKinds = new Set<Style['kind']>();
  /** The next number of each open list, or undefined for a bullet list. */
  private readonly listCounters: (number | undefined)[] = [];
  private tableRows?: string[][];
  /** The separator between the last block and the next. */
  private pendingSeparator = '';

  buildFromTokens(tokens: Token[]): RichText {
    for (const token of tokens) this.addToken(token);
    return { text: this.text, marks: this.marks.filter(({ start, end }) => start < end) };
  }

  private addToken(token: Token): void {
    const { type, content } = token;
    if (this.tableRows) return this.addToTable(this.tableRows, token);
    switch (type) {
      case 'inline':
        for (const child of token.children!) this.addToken(child);
        return this.endBlock();
      case 'text':
        return this.appendText(content);
      case 'softbreak':
      case 'hardbreak':
        return this.appendText('\n');
      case 'code_inline':
        return this.appendText(content, { kind: 'code' });
      case 'fence':
      case 'code_block':
        return this.addCodeBlock(content.replace(/\n$/, ''), LANGUAGE_PATTERN.exec(token.info.trim())?.[0]);
      case 'image':
        return this.appendText(content || 'image', { kind: 'link', url: String(token.attrGet('src')) });
      case 'link_open':
        return this.openStyle({ kind: 'link', url: String(token.attrGet('href')) });
      case 'link_close':
        return this.closeStyle();
      case 'hr':
        this.appendText('———');
        return this.endBlock();
      case 'bullet_list_open':
      case 'ordered_list_open':
        return void this.listCounters.push(
          type === 'bullet_list_open' ? undefined : Number(token.attrGet('start') ?? 1),
        );
      case 'bullet_list_close':
      case 'ordered_list_close':
        this.listCounters.pop();
        return this.endBlock();
      case 'list_item_open':
        return this.startListItem();
      case 'list_item_close':
        return this.endBlock();
      case 'table_open':
        this.tableRows = [];
        return;
      default: {
        const style = STYLES[type.replace(/_(open|close)$/, '')];
        if (style) return token.nesting === 1 ? this.openStyle(style) : this.closeStyle();
      }
    }
  }

  private appendText(text: string, style?: Style): void {
    if (style) this.openStyle(style);
    this.text += this.pendingSeparator + text;
    this.pendingSeparator = '';
    if (style) this.closeStyle();
  }

  private openStyle(style: Style): void {
    this.appendText('');
    const isRedundant = this.openKinds.has(style.kind) || (style.kind === 'link' && style.url === '');
    const mark = isRedundant ? undefined : { ...style, start: this.text.length, end: 0 };
    this.openMarks.push(mark);
    if (!mark) return;
    this.openKinds.add(style.kind);
    this.marks.push(mark);
  }

  private closeStyle(): void {
    const mark = this.openMarks.pop();
    if (!mark) return;
    if (mark.kind === 'link' && mark.start === this.text.length) this.appendText(mark.url);
    mark.end = this.text.length;
    this.openKinds.delete(mark.kind);
  }

  private endBlock(): void {
    this.pendingSeparator = this.listCounters.length > 0 ? '\n' : '\n\n';
  }

  private addCodeBlock(code: string, language?: string): void {
    this.appendText(code, { kind: 'block', language });
    this.endBlock();
  }

  private startListItem(): void {
    const number = this.listCounters.pop();
    this.appendText(`${'    '.repeat(this.listCounters.length)}${number === undefined ? '•' : `${number}.`} `);
    this.listCounters.push(number === undefined ? undefined : number + 1);
  }

  private addToTable(rows: string[][], { type, children }: Token): void {
    if (type === 'tr_open') rows.push([]);
    if (type === 'inline') rows.at(-1)!.push(formatCell(children!));
    if (type !== 'table_close') return;
    this.tableRows = undefined;
    const widths = rows[0]!.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]!.length), 0));
    const padCell = (cell: string, column: number): string =>
      cell.padEnd(Math.min(widths[column]!, MAX_COLUMN_PADDING));
    this.addCodeBlock(rows.map((row) => row.map(padCell).join(' | ').trimEnd()).join('\n'));
  }
}

/** A code block cannot contain links, so their URLs follow the cell's text. */
function formatCell(tokens: Token[]): string {
  const { text, marks } = new RichTextBuilder().buildFromTokens(tokens);
  const urls = marks.flatMap((mark) => (mark.kind === 'link' && mark.url !== text ? `(${mark.url})` : []));
  return [text, ...urls].join(' ');
}
