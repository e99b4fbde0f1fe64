import { clearScreenDown, createInterface, cursorTo, moveCursor, type Interface } from 'node:readline';
import { PassThrough, Writable } from 'node:stream';
import { sanitizeLine, sanitizeText } from '../sanitize.js';

const PROMPT = '> ';

export interface Terminal {
  input: NodeJS.ReadableStream & { isTTY?: boolean };
  output: Writable & { isTTY?: boolean; columns?: number; rows?: number };
}

/**
 * Prints lines above a footer, which holds the agent's draft and the input line. Without a TTY there is no footer.
 * Readline edits the input line but does not render it: it loses the cursor position on other output and on paste.
 */
export class Screen {
  readonly isInteractive: boolean;
  readonly lines: AsyncIterable<string>;
  private readonly output: Terminal['output'];
  private readonly editor: Interface;
  private readonly nullOutput = Object.assign(new Writable({ write: (_bytes, _encoding, callback) => callback() }), {
    columns: 0,
  });
  private readonly textMeasurer = createInterface({ input: new PassThrough(), output: this.nullOutput });
  private hasFooter: boolean;
  private draft = '';
  /** The rendered footer, up to the cursor. */
  private textBeforeCursor = '';

  constructor({ input, output }: Terminal) {
    this.isInteractive = this.hasFooter = Boolean(input.isTTY && output.isTTY) && process.env.TERM !== 'dumb';
    this.output = output;
    this.editor = createInterface({
      input,
      output: this.nullOutput,
      terminal: this.isInteractive,
      crlfDelay: Infinity,
    });
    this.lines = this.editor[Symbol.asyncIterator]();
    if (!this.isInteractive) return;

    input.on('data', () => this.printLines([]));
    this.editor.on('SIGCONT', () => this.editor.resume());
    this.editor.on('close', () => {
      this.eraseFooter();
      this.hasFooter = false;
    });
    this.drawFooter();
  }

  /** `lines` must already be escaped. `draft` replaces the current draft. */
  printLines(lines: string[], draft = this.draft): void {
    this.draft = draft;
    this.output.cork();
    if (this.hasFooter) this.eraseFooter();
    for (const line of lines) this.output.write(`${line}\n`);
    if (this.hasFooter) this.drawFooter();
    this.output.uncork();
  }

  close(): void {
    this.editor.close();
  }

  private eraseFooter(): void {
    moveCursor(this.output, 0, -this.getEndPosition(this.textBeforeCursor).rows);
    cursorTo(this.output, 0);
    clearScreenDown(this.output);
  }

  private drawFooter(): void {
    // Rows that scroll off the screen cannot be erased, so each part is limited, with a margin for wide characters.
    const maxRows = Math.ceil((this.output.rows || 24) / 6);
    const maxChars = maxRows * this.columns;
    const { line, cursor } = this.editor;
    const before = sanitizeLine(line.slice(Math.max(0, cursor - maxChars), cursor)).slice(-maxChars);
    const after = sanitizeLine(line.slice(cursor, cursor + maxChars)).slice(0, maxChars - before.length + 1);

    const draftTail = this.draft.slice(-maxChars).replaceAll('\t', ' ').split('\n').slice(-maxRows).join('\n');
    const ellipsis = draftTail.length < this.draft.length ? '...' : '';
    this.textBeforeCursor = `${this.draft && `agent: ${ellipsis}${sanitizeText(draftTail)}\n`}${PROMPT}${before}`;

    // The space makes a full row wrap now, as `getEndPosition` expects, and not at the next character.
    this.output.write(`${this.textBeforeCursor}${after} `);
    const cursorPosition = this.getEndPosition(this.textBeforeCursor);
    moveCursor(this.output, 0, cursorPosition.rows - this.getEndPosition(this.textBeforeCursor + after).rows);
    cursorTo(this.output, cursorPosition.cols);
  }

  /** The cursor position after `text`. Readline exposes character widths only through `getCursorPos`. */
  private getEndPosition(text: string): { rows: number; cols: number } {
    this.nullOutput.columns = this.columns;
    this.textMeasurer.setPrompt(text);
    return this.textMeasurer.getCursorPos();
  }

  private get columns(): number {
    return this.output.columns || 80;
  }
}
