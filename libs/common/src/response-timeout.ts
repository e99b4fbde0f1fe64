import { eventLoopMonitor } from './event-loop-monitor.js';

/**
 * A timeout on a response. It excludes the time for which the event loop is blocked, up to `maxBlockMs` in total,
 * because after a block Node fires timers before it reads the responses that have arrived.
 */
export class ResponseTimeout implements Disposable {
  private readonly initialBlockedMs = eventLoopMonitor.blockedMs;
  private extensionMs = 0;
  private timer: NodeJS.Timeout;

  constructor(
    timeoutMs: number,
    private readonly onTimeout: () => void,
  ) {
    this.timer = setTimeout(() => this.extendOrExpire(), timeoutMs);
  }

  [Symbol.dispose](): void {
    clearTimeout(this.timer);
  }

  private extendOrExpire(): void {
    const { blockedMs, maxBlockMs } = eventLoopMonitor;
    const remainingMs = Math.min(blockedMs - this.initialBlockedMs, maxBlockMs) - this.extensionMs;
    if (remainingMs < 1) return this.onTimeout();
    this.extensionMs += remainingMs;
    this.timer = setTimeout(() => this.extendOrExpire(), remainingMs);
  }
}
