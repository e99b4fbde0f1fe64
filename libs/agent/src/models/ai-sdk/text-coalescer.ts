import { createEventParser } from '../response-limits.js';
import type { EventText, TextReader } from './text-events.js';

/** The response's size limit applies only to what the package has received. */
const MAX_HELD_CHARS = 16_384;

/**
 * Streams a response's text as it arrives, and passes each series of fragments to the provider package as one event.
 * A package spends three stream stages and a schema on each event, which costs ten times as much as parsing it.
 */
export class TextCoalescer {
  private readonly decoder = new TextDecoder();
  private readonly parser = createEventParser((data) => this.addEvent(data));
  /** The series so far: its last event, and all of its text. */
  private held?: Required<Pick<EventText, 'text' | 'fragment'>> & { event: unknown };
  private output = '';

  constructor(
    private readonly readText: TextReader,
    private readonly onText: (text: string) => void,
  ) {}

  async *transformBody(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const bytes of body) {
      this.parser.feed(this.decoder.decode(bytes, { stream: true }));
      if (this.output) yield this.takeOutput();
    }
    this.releaseHeldEvent();
    if (this.output) yield this.takeOutput();
  }

  private addEvent(data: string): void {
    const parsedEvent = this.parseEvent(data);
    if (parsedEvent === 'unused') return;
    const { event, text, isHidden, fragment } = parsedEvent;
    if (text && !isHidden) this.onText(text);
    if (!fragment || fragment.blockId !== this.held?.fragment.blockId) this.releaseHeldEvent();
    if (!fragment) return this.writeEvent(data);
    this.held = { event, fragment, text: (this.held?.text ?? '') + text };
    if (this.held.text.length > MAX_HELD_CHARS) this.releaseHeldEvent();
  }

  /** The package reports an event that is malformed. */
  private parseEvent(data: string): (EventText & { event?: unknown }) | 'unused' {
    try {
      const event: unknown = JSON.parse(data);
      const eventText = this.readText(event as never);
      if (eventText === 'unused') return eventText;
      return typeof eventText?.text === 'string' ? { event, ...eventText } : { text: '' };
    } catch {
      return { text: '' };
    }
  }

  private releaseHeldEvent(): void {
    if (!this.held) return;
    const { event, fragment, text } = this.held;
    this.held = undefined;
    fragment.replaceText(text);
    this.writeEvent(JSON.stringify(event));
  }

  private writeEvent(data: string): void {
    this.output += `data: ${data.replaceAll('\n', '\ndata: ')}\n\n`;
  }

  private takeOutput(): Uint8Array {
    const bytes = Buffer.from(this.output);
    this.output = '';
    return bytes;
  }
}
