import { sampleMainThread } from './sample-main-thread.js';
import { writeLog } from './thread-logger.js';
import { WatchdogConnection } from './watchdog-connection.js';
import type { MainThreadSample, WatchdogSettings } from './watchdog-protocol.js';

const CHECKS_PER_RENEWAL = 2;

/** One block of the main thread's event loop, as the watchdog thread handles it. */
export class EventLoopBlock implements Disposable {
  private readonly connection: WatchdogConnection;
  private readonly loggedScopes = new Set<string>();
  private readonly sampleCountsBySession = new Map<string, number>();
  private lastSample?: MainThreadSample;
  private isSampling = false;
  private checkCount = 0;
  private blockedMs = 0;

  constructor(private readonly settings: WatchdogSettings) {
    this.connection = new WatchdogConnection(settings);
  }

  /** Call at each check that finds the event loop still blocked. */
  recordDuration(blockedMs: number): void {
    const { maxBlockMs } = this.settings;
    if (this.blockedMs >= maxBlockMs) return;
    this.blockedMs = blockedMs;
    if (blockedMs >= maxBlockMs) return this.endLeases();

    if (this.checkCount++ % CHECKS_PER_RENEWAL === 0) void this.connection.renewLeases();
    if (!this.isSampling) void this.takeSample();
  }

  [Symbol.dispose](): void {
    this.connection[Symbol.dispose]();
  }

  private async takeSample(): Promise<void> {
    this.isSampling = true;
    const sample = (this.lastSample = await sampleMainThread());
    this.isSampling = false;

    const session = sample.scope?.session;
    if (session) this.sampleCountsBySession.set(session, (this.sampleCountsBySession.get(session) ?? 0) + 1);
    // A short block outside user code is only load.
    if (sample.scope || this.blockedMs >= this.settings.leaseMs) this.logSample(sample);
  }

  private logSample({ scope, stack }: MainThreadSample): void {
    const scopeKey = JSON.stringify(scope ?? {});
    if (this.loggedScopes.has(scopeKey)) return;
    this.loggedScopes.add(scopeKey);
    writeLog('warn', { ...scope, blockedMs: this.blockedMs, stack }, 'The event loop is blocked');
  }

  private endLeases(): void {
    // Several sessions may block in turn, and then none is the cause by itself.
    const cause = this.sampleCountsBySession.entries().find(([, count]) => count > this.checkCount / 2);
    void this.connection.endLeases(cause?.[0]);
    const fields = { ...this.lastSample?.scope, blockedMs: this.blockedMs, stack: this.lastSample?.stack };
    writeLog('error', fields, 'The event loop is blocked beyond worker.maxBlockMs, so this worker gives up its runs');
  }
}
