import { EventEmitter } from 'node:events';

/** Measures the time for which the event loop is blocked. It does nothing until its heartbeat is started. */
class EventLoopMonitor extends EventEmitter<{ unblocked: [] }> {
  /** The longest block that the process is expected to survive. */
  maxBlockMs = 0;
  /** A block begins at this time, unless a heartbeat comes first. */
  private blockStartsAt = Infinity;
  private pastBlockedMs = 0;

  /** The total so far, including a block that has only just ended. */
  get blockedMs(): number {
    return this.pastBlockedMs + Math.max(0, performance.now() - this.blockStartsAt);
  }

  startHeartbeat(intervalMs: number, maxBlockMs: number, onHeartbeat: () => void): Disposable {
    const recordHeartbeat = (): void => {
      const { blockedMs, pastBlockedMs } = this;
      this.pastBlockedMs = blockedMs;
      this.blockStartsAt = performance.now() + 2 * intervalMs;
      onHeartbeat();
      if (blockedMs > pastBlockedMs) this.emit('unblocked');
    };
    this.maxBlockMs = maxBlockMs;
    recordHeartbeat();
    const timer = setInterval(recordHeartbeat, intervalMs).unref();
    return {
      [Symbol.dispose]: () => {
        clearInterval(timer);
        this.blockStartsAt = Infinity;
      },
    };
  }
}

export const eventLoopMonitor = new EventLoopMonitor();
