/** A run's time limit. It is paused while the run waits for approval. */
export class RunTimeout implements Disposable {
  private timer?: NodeJS.Timeout;
  private remainingMs = 0;
  private startedAt = 0;
  private pauseCount = 0;
  private isDisposed = false;

  constructor(
    private readonly limitMs: number,
    private readonly onTimeout: () => void,
  ) {}

  restartTimer(elapsedMs = 0): void {
    this.remainingMs = this.limitMs - elapsedMs;
    this.updateTimer();
  }

  async pauseDuring<Result>(promise: Promise<Result>): Promise<Result> {
    if (this.pauseCount++ === 0) this.remainingMs -= performance.now() - this.startedAt;
    this.updateTimer();
    try {
      return await promise;
    } finally {
      this.pauseCount--;
      this.updateTimer();
    }
  }

  [Symbol.dispose](): void {
    this.isDisposed = true;
    this.updateTimer();
  }

  private updateTimer(): void {
    clearTimeout(this.timer);
    if (this.isDisposed || this.pauseCount > 0) return;
    this.startedAt = performance.now();
    // A run that a shutdown abandons during a Redis outage must not keep a host's process alive.
    this.timer = setTimeout(this.onTimeout, Math.max(0, this.remainingMs)).unref();
  }
}
