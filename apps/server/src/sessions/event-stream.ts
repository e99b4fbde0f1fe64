import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { logger } from '#libs/common/logger';
import { CommandRejectedError } from '#libs/session';

const CHUNK_CHARS = 16_384;

/** One server-sent event. It is named by the `type` of its data. */
export interface Frame {
  /** What the client resumes from. */
  id?: number | string;
  data: { type: string };
}

/** Yields batches of frames until `signal` aborts. */
export type FrameSource = (signal: AbortSignal) => AsyncIterable<Frame[]>;

const formatFrame = ({ id, data }: Frame): string =>
  `${id === undefined ? '' : `id: ${id}\n`}event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;

/** One SSE response. It applies backpressure: the log is read no faster than the client reads the socket. */
export class EventStream {
  private readonly closeController = new AbortController();
  private lastWriteAt = Date.now();

  constructor(
    private readonly response: ServerResponse,
    private readonly expiresAt: number,
    private readonly idleMs: number,
  ) {
    response.on('close', () => this.closeController.abort());
  }

  async sendFrames(subscribe: FrameSource): Promise<void> {
    const { signal } = this.closeController;
    try {
      for await (const batch of subscribe(signal)) await this.writeBatch(batch);
    } catch (error) {
      if (!signal.aborted && !(error instanceof CommandRejectedError))
        logger.error({ err: error }, 'An event stream failed');
    }
    this.close();
  }

  /** Closes an expired stream. After `idleMs` without a write, sends a comment, or closes the stream if it is stalled. */
  checkTimeouts(now: number): void {
    if (this.closeController.signal.aborted) return;
    if (now >= this.expiresAt) return this.close();
    if (now - this.lastWriteAt < this.idleMs) return;
    if (this.response.writableLength > 0) return this.close();
    this.response.write(': keep-alive\n\n');
    this.lastWriteAt = now;
  }

  /** Destroys the socket if output is still buffered. The client resumes from its last complete event. */
  close(): void {
    this.closeController.abort();
    if (this.response.writableEnded) return;
    if (this.response.writableLength > 0) this.response.destroy();
    else this.response.end();
  }

  private async writeBatch(batch: Frame[]): Promise<void> {
    const { signal } = this.closeController;
    let chunk = '';
    for (const [index, frame] of batch.entries()) {
      chunk += formatFrame(frame);
      if (chunk.length < CHUNK_CHARS && index < batch.length - 1) continue;
      signal.throwIfAborted();
      this.lastWriteAt = Date.now();
      if (this.lastWriteAt >= this.expiresAt) return this.close();
      if (!this.response.write(chunk)) await once(this.response, 'drain', { signal });
      chunk = '';
    }
  }
}
