import { addAbortListener } from 'node:events';

/** The interval of a polling loop, which an event can end early. */
export class WakeableTimer {
  private wakeUp = Promise.withResolvers<void>();

  /** Ends the current wait, or else the next one. */
  wakeWaiter(): void {
    this.wakeUp.resolve();
  }

  /** Resolves after `timeoutMs`, after `wakeWaiter`, or when `signal` aborts. */
  async waitForWakeUp(timeoutMs: number, signal: AbortSignal): Promise<void> {
    const wakeWaiter = (): void => this.wakeWaiter();
    using _timer = setTimeout(wakeWaiter, timeoutMs);
    using _abortListener = addAbortListener(signal, wakeWaiter);
    await this.wakeUp.promise;
    this.wakeUp = Promise.withResolvers();
  }
}
