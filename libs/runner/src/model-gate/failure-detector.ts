/** Fewer sessions may fail for reasons of their own, which must not slow the others. */
const MIN_SESSION_COUNT = 3;
/** Errors return faster than responses, so a burst starts with errors even on a model that mostly works. */
const MIN_OUTAGE_MS = 1000;
const ERROR_TTL_MS = 60_000;
const REFUSAL_TTL_MS = 10_000;

/** The sessions whose latest request has failed in one way. */
class FailureWindow {
  count = 0;
  firstAt = 0;
  private lastAt = -Infinity;
  private readonly lastAtBySession = new Map<string, number>();

  constructor(private readonly ttlMs: number) {}

  /** Returns whether enough sessions have failed lately for the cause to be the model's. */
  addFailure(sessionKey: string, now: number): boolean {
    if (now - this.lastAt > this.ttlMs) this.clearFailures();
    if (this.count++ === 0) this.firstAt = now;
    this.lastAt = now;
    this.lastAtBySession.delete(sessionKey);
    this.lastAtBySession.set(sessionKey, now);
    for (const [key, failedAt] of this.lastAtBySession) {
      if (this.lastAtBySession.size > MIN_SESSION_COUNT || now - failedAt > this.ttlMs)
        this.lastAtBySession.delete(key);
    }
    return this.lastAtBySession.size === MIN_SESSION_COUNT;
  }

  removeSession(sessionKey: string): void {
    if (this.count > 0) this.lastAtBySession.delete(sessionKey);
  }

  clearFailures(): void {
    if (this.count === 0) return;
    this.count = 0;
    this.lastAtBySession.clear();
  }
}

/** Tells one worker's failures that concern a whole model from those that concern a session. */
export class FailureDetector {
  private readonly errors = new FailureWindow(ERROR_TTL_MS);
  private readonly refusals = new FailureWindow(REFUSAL_TTL_MS);

  recordSuccess(sessionKey: string): void {
    this.refusals.removeSession(sessionKey);
    this.errors.clearFailures();
  }

  /** Returns whether the model is down: nothing has succeeded for a while, and errors outnumber pending requests. */
  recordError(sessionKey: string, pendingCount: number, now = performance.now()): boolean {
    const { errors } = this;
    return errors.addFailure(sessionKey, now) && now - errors.firstAt >= MIN_OUTAGE_MS && errors.count >= pendingCount;
  }

  /** Returns whether the model's rate limit is reached. */
  recordRefusal(sessionKey: string, now = performance.now()): boolean {
    return this.refusals.addFailure(sessionKey, now);
  }
}
