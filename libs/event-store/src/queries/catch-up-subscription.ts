import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { DeltaCursor } from '#libs/common/delta-cursor';
import { isPermanentError, REDIS_RETRY_DELAY_MS } from '#libs/redis';
import type { Delta, SessionEvent, StreamItem } from '#libs/session';
import type { EventStore } from '../event-store.service.js';
import type { SessionWatcher } from '../session-cache.js';
import type { SessionHandle } from '../session-handle.js';

const PAGE_SIZE = 64;
/** Past this, live events are dropped, and read from the log when the consumer is ready. */
const MAX_BUFFERED_ITEMS = 1024;

interface LogReader {
  readEvents(afterSeq: number, limit: number): Promise<SessionEvent[]>;
  resolveCursor(afterSeq: number): Promise<number>;
  /** Whether the log up to the session's cached version is durable. */
  isDurable(session: SessionHandle): Promise<boolean> | true;
}

/**
 * One reader's position in a session: the stored events, then the live ones, with no gap and no duplicate.
 * It yields only durable events, so a failover never takes one back or reuses its `seq`.
 */
export class CatchUpSubscription implements SessionWatcher {
  private buffer: StreamItem[] = [];
  private latestSeq = 0;
  private durableSeq = 0;
  private deltaCursor = new DeltaCursor();
  private wakeConsumer?: () => void;

  constructor(
    private cursor: number,
    private readonly log: LogReader,
  ) {}

  onEvents(events: readonly SessionEvent[]): void {
    for (const event of events) {
      if (event.seq !== this.cursor + 1 || this.buffer.length >= MAX_BUFFERED_ITEMS) continue;
      this.buffer.push(event);
      this.cursor++;
    }
    this.latestSeq = Math.max(this.latestSeq, events.at(-1)?.seq ?? 0);
    this.wakeConsumer?.();
  }

  onLogTruncated(seq: number): void {
    const unsentEventCount = this.buffer.filter(({ type }) => type !== 'delta').length;
    this.cursor = Math.min(this.cursor - unsentEventCount, seq);
    this.buffer = [];
    this.deltaCursor = new DeltaCursor();
    this.durableSeq = 0;
    this.latestSeq = seq;
  }

  /** Text that is skipped here is taken from the draft once the consumer has caught up. */
  onDelta(delta: Delta): void {
    if (this.cursor < this.latestSeq || this.buffer.length >= MAX_BUFFERED_ITEMS) return;
    const newText = this.deltaCursor.applyDelta(delta);
    if (typeof newText === 'object') this.buffer.push({ type: 'delta', ...newText });
    this.wakeConsumer?.();
  }

  async *streamItems(eventStore: EventStore, key: string, signal: AbortSignal): AsyncGenerator<StreamItem[]> {
    await this.resolveCursor(signal);
    using watch = eventStore.watchSession(key, this);
    using _abortListener = addAbortListener(signal, () => this.wakeConsumer?.());
    const { session } = watch;

    while (!signal.aborted) {
      this.latestSeq = session.state.seq;
      if (this.buffer.length > 0) {
        const items = await this.takeDurableItems(session);
        if (items.length > 0) yield items;
      } else if (this.cursor < this.latestSeq) {
        const page = await this.log
          .readEvents(this.cursor, Math.min(PAGE_SIZE, this.latestSeq - this.cursor))
          .catch((error: unknown) => {
            if (isPermanentError(error)) throw error;
            return [];
          });
        if (page.length > 0) this.onEvents(page);
        else await sleep(REDIS_RETRY_DELAY_MS);
      } else {
        session.deltas.flushBuffer();
        const draft = session.cache.getDraft();
        if (draft) this.onDelta(draft);
        if (this.buffer.length === 0) await new Promise<void>((resolve) => (this.wakeConsumer = resolve));
      }
    }
  }

  /** A stream stays open during an outage, so this waits for Redis. */
  private async resolveCursor(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        this.cursor = await this.log.resolveCursor(this.cursor);
        return;
      } catch (error) {
        if (isPermanentError(error)) throw error;
        await sleep(REDIS_RETRY_DELAY_MS);
      }
    }
  }

  private async takeDurableItems(session: SessionHandle): Promise<StreamItem[]> {
    const { buffer, cursor, latestSeq } = this;
    const itemCount = buffer.length;
    if (cursor > this.durableSeq && !(await this.log.isDurable(session))) {
      // If a failover lost the events, the refresh rewinds the cache and this subscription.
      session.subscription.refreshInBackground();
      return sleep(REDIS_RETRY_DELAY_MS, []);
    }
    if (buffer !== this.buffer) return [];
    if (cursor > this.durableSeq) this.durableSeq = latestSeq;
    return buffer.splice(0, itemCount);
  }
}
