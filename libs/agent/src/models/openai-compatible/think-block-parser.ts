const OPENING_TAG = '<think>';
const CLOSING_TAG = '</think>';

/** Separates a leading `<think>…</think>` from the answer, wherever the chunks are split. */
export class ThinkBlockParser {
  private state: 'start' | 'block' | 'separator' | 'answer' = 'start';
  /** Content that may be the start of a tag. */
  private pendingText = '';
  private blockText = '';

  /** The block as the model wrote it, with its tags and the whitespace around it. */
  get block(): string {
    return this.blockText;
  }

  /** Returns the part of the content that is known to be the answer. */
  addContent(content: string): string {
    if (this.state === 'answer') return content;
    let text = this.pendingText + content;
    this.pendingText = '';

    if (this.state === 'start') {
      const start = text.trimStart();
      if (start.startsWith(OPENING_TAG)) this.state = 'block';
      else if (OPENING_TAG.startsWith(start)) return this.holdText(text);
    }
    if (this.state === 'block') {
      const tagIndex = text.indexOf(CLOSING_TAG);
      if (tagIndex < 0) return this.holdText(this.moveToBlock(text, -CLOSING_TAG.length));
      text = this.moveToBlock(text, tagIndex + CLOSING_TAG.length);
      this.state = 'separator';
    }
    if (this.state === 'separator') text = this.moveToBlock(text, text.length - text.trimStart().length);
    if (text) this.state = 'answer';
    return text;
  }

  /** Closes a block that the stream ended in. Returns the held content, if it was not a tag after all. */
  flushContent(): string {
    return this.state === 'block' ? this.addContent(CLOSING_TAG) : this.pendingText;
  }

  private holdText(text: string): string {
    this.pendingText = text;
    return '';
  }

  /** Returns the rest of `text`. */
  private moveToBlock(text: string, endIndex: number): string {
    this.blockText += text.slice(0, endIndex);
    return text.slice(endIndex);
  }
}
