const GROWTH_FACTOR = 1.5;
const BODY_END = ']}';

/**
 * The JSON body of one history's requests, in UTF-8. Each request extends the previous one in place, so its cost does
 * not grow with the history. That overwrites the end of the previous body, whose response has arrived or been aborted.
 */
export class RequestBuffer {
  messageCount = 0;
  private buffer = Buffer.alloc(0);
  private head = '';
  private headLength = 0;
  private length = 0;

  /** `head` is all that precedes the history's first message. */
  setHead(head: string): void {
    if (head === this.head) return;
    const messages = this.buffer.subarray(this.headLength, this.length);
    this.head = head;
    this.headLength = Buffer.byteLength(head);
    this.length = this.headLength + messages.length;
    this.buffer = allocateBuffer(this.length);
    this.buffer.write(head);
    messages.copy(this.buffer, this.headLength);
  }

  /** The message's JSON may be in several parts, which are not joined, because that would copy a large one. */
  appendMessage(json: string, ...furtherParts: string[]): void {
    this.length = this.writeAtEnd(this.messageCount++ > 0 ? `,${json}` : json);
    for (const part of furtherParts) this.length = this.writeAtEnd(part);
  }

  getBody(): Buffer {
    const length = this.writeAtEnd(BODY_END);
    return this.buffer.subarray(0, length);
  }

  /** Returns the offset at which `text` ends. */
  private writeAtEnd(text: string): number {
    const endOffset = this.length + Buffer.byteLength(text);
    if (endOffset > this.buffer.length) {
      const larger = allocateBuffer(endOffset);
      this.buffer.copy(larger, 0, 0, this.length);
      this.buffer = larger;
    }
    this.buffer.write(text, this.length);
    return endOffset;
  }
}

const allocateBuffer = (minLength: number): Buffer<ArrayBuffer> =>
  Buffer.allocUnsafeSlow(Math.ceil(minLength * GROWTH_FACTOR));
