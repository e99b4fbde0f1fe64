import { waitForEndOfTick } from './timers.js';

/** Runs a task on request, one run at a time. All requests that precede a run's start share it. It must not throw. */
export class CoalescedTask {
  private nextRun?: Promise<void>;
  private lastRun = Promise.resolve();

  constructor(private readonly task: () => Promise<void>) {}

  /** A run has been requested, and has not started. */
  get isRequested(): boolean {
    return this.nextRun !== undefined;
  }

  requestRun(): void {
    void this.waitForRun();
  }

  /** Requests a run, and resolves at its end. */
  waitForRun(): Promise<void> {
    this.nextRun ??= this.lastRun.then(waitForEndOfTick).then(() => {
      this.nextRun = undefined;
      return this.task();
    });
    return (this.lastRun = this.nextRun);
  }

  /** Resolves once the runs that have been requested so far have ended. */
  waitUntilIdle(): Promise<void> {
    return this.lastRun;
  }
}
