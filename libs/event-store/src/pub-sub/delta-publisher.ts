import { waitForEndOfTick } from '#libs/common';
import type { SessionKeys } from '../keys.js';
import type { SessionCache, StepDelta } from '../session-cache.js';
import type { PubSubService } from './pub-sub.service.js';

/** The sink for the text of one attempt at an assistant message. Disposing of it drops any unsent text. */
export interface DeltaStream extends Disposable {
  write: (text: string) => void;
  /** All that was written, if the stream belongs to the model call after `stepSeq`. */
  getText(stepSeq: number): string | undefined;
}

type StreamHeader = Omit<StepDelta, 'offset' | 'text'>;

/** Publishes the model text that this process streams for a session: once per tick, and only while it has readers. */
export class DeltaPublisher {
  hasLocalReaders = false;
  hasRemoteReaders = false;
  /** The latest stream. */
  private stream?: { header: StreamHeader; text: string; unsentText: string; isUnannouncedRetry: boolean };
  private isFlushScheduled = false;

  constructor(
    private readonly keys: SessionKeys,
    private readonly cache: SessionCache,
    private readonly pubSub: PubSubService,
  ) {}

  /** Whether the session's current model call is streamed by this process. */
  get isPublishing(): boolean {
    return !!this.stream && this.cache.isStreaming(this.stream.header);
  }

  /** Replaces the previous stream. A retry of its model call is published at once, as a delta that may be empty. */
  openStream(header: StreamHeader): DeltaStream {
    this.flushBuffer();
    const previous = this.stream?.header;
    const isUnannouncedRetry = previous?.runId === header.runId && previous.stepSeq === header.stepSeq;
    const stream = (this.stream = { header, text: '', unsentText: '', isUnannouncedRetry });
    if (isUnannouncedRetry) this.scheduleFlush();
    return {
      write: (text) => {
        stream.text += text;
        stream.unsentText += text;
        this.scheduleFlush();
      },
      getText: (stepSeq) => (stepSeq === header.stepSeq ? stream.text : undefined),
      [Symbol.dispose]: () => {
        if (this.stream === stream) this.stream = undefined;
      },
    };
  }

  flushBuffer(): void {
    const { stream } = this;
    this.isFlushScheduled = false;
    if (!(stream?.unsentText || stream?.isUnannouncedRetry) || !this.hasReaders) return;
    const delta = { ...stream.header, offset: stream.text.length - stream.unsentText.length, text: stream.unsentText };
    stream.unsentText = '';
    stream.isUnannouncedRetry = false;
    this.cache.applyDelta(delta);
    if (this.hasRemoteReaders) this.pubSub.publishDelta(this.keys.deltas, delta);
  }

  /** Publishes the current text from its start, for a process that has just subscribed or has lost a delta. */
  replayText(): void {
    if (!this.isPublishing) return;
    this.stream!.unsentText = this.stream!.text;
    this.hasRemoteReaders = true;
    this.scheduleFlush();
  }

  private get hasReaders(): boolean {
    return this.hasLocalReaders || this.hasRemoteReaders;
  }

  private scheduleFlush(): void {
    if (this.isFlushScheduled || !this.hasReaders) return;
    this.isFlushScheduled = true;
    void waitForEndOfTick().then(() => this.flushBuffer());
  }
}
