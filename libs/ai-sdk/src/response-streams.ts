import { createChunks } from './chunks.js';
import type { Chunk, Reply } from './types.js';

export interface ResponseStream {
  readonly readable: ReadableStream<Chunk>;
  readonly controller: ReadableStreamDefaultController<Chunk>;
  /** What it has written last. */
  reply?: Reply;
}

/**
 * The open responses of one chat: `useChat` has one for each message that is sent during an answer.
 * They end together, because the end of any one sets the chat's status to `ready`.
 */
export class ResponseStreams {
  private streams: ResponseStream[] = [];

  constructor(private readonly onCancel: (isAborted: boolean) => void) {}

  get isEmpty(): boolean {
    return this.streams.length === 0;
  }

  /** `useChat` aborts only its latest request, so that ends all of them. Throws if `signal` is already aborted. */
  openStream(signal?: AbortSignal): ResponseStream {
    signal?.throwIfAborted();
    let controller!: ResponseStream['controller'];
    const cancel = (): void => {
      if (!this.streams.includes(stream)) return;
      this.closeStreams();
      this.onCancel(!!signal?.aborted);
    };
    const readable = new ReadableStream<Chunk>({ start: (value) => void (controller = value), cancel });
    const stream: ResponseStream = { readable, controller };
    this.streams.push(stream);
    signal?.addEventListener('abort', cancel, { once: true });
    return stream;
  }

  /** For a stream that the SDK will never read. */
  removeStream(stream: ResponseStream): void {
    this.streams = this.streams.filter((candidate) => candidate !== stream);
    if (stream.reply && !this.isEmpty) this.writeReply(stream.reply);
  }

  hasReply(id: string): boolean {
    return this.streams.some(({ reply }) => reply?.id === id);
  }

  /** A reply stays on its stream. A new one takes an unused stream, or else the latest. */
  writeReply(reply: Reply): void {
    const stream =
      this.streams.find((candidate) => candidate.reply?.id === reply.id) ??
      this.streams.find((candidate) => !candidate.reply) ??
      this.streams.at(-1)!;
    for (const chunk of createChunks(stream.reply, reply)) stream.controller.enqueue(chunk);
    stream.reply = reply;
  }

  closeStreams(errorText?: string): void {
    const streams = this.streams.splice(0);
    const failedStream = errorText === undefined ? undefined : streams.pop();
    for (const { controller } of streams) endStream(controller, { type: 'finish' });
    // The SDK must see the others end first, or they would clear the error.
    if (failedStream) setTimeout(() => endStream(failedStream.controller, { type: 'error', errorText: errorText! }));
  }
}

function endStream(controller: ResponseStream['controller'], lastChunk: Chunk): void {
  try {
    controller.enqueue(lastChunk);
    controller.close();
  } catch {
    // Its reader has cancelled it.
  }
}
