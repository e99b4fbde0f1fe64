/** Allows at most `limit` requests in any `windowMs`. Without `limit`, it allows all. */
export class SlidingWindow {
  private readonly startTimes: number[] = [];

  constructor(
    private readonly windowMs: number,
    private readonly limit?: number,
  ) {}

  /** The time until the next request may start. */
  get delayMs(): number {
    const { startTimes, limit, windowMs } = this;
    return startTimes.length === limit ? Math.max(0, startTimes[0]! + windowMs - performance.now()) : 0;
  }

  /** Reserves the next slot, and returns the delay until it starts, in milliseconds. */
  reserveSlot(): number {
    const { delayMs, startTimes, limit } = this;
    if (limit && startTimes.push(performance.now() + delayMs) > limit) startTimes.shift();
    return delayMs;
  }

  /** Reserves a slot only if it starts now. */
  tryReserveSlot(): boolean {
    if (this.delayMs > 0) return false;
    this.reserveSlot();
    return true;
  }
}
