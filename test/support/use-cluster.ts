import { findInvariantViolations, Cluster, type ClusterOptions, type Session } from './index.ts';

class CheckedCluster extends Cluster {
  readonly #uncheckedSessions: Session[] = [];

  override createSession(key?: string): Session {
    const session = super.createSession(key);
    this.#uncheckedSessions.push(session);
    return session;
  }

  /** Throws, with the event log, if a session created since the last check violates an invariant. */
  async checkInvariants(): Promise<void> {
    const sessions = this.#uncheckedSessions.splice(0);
    const violations = this.model.violations.splice(0);
    await this.resetFaults();
    await Promise.allSettled(sessions.map((session) => session.waitUntilIdle(5_000)));
    for (const session of sessions) {
      const events = await session.getEvents();
      if (process.env.SHOW_EVENTS) console.log(events.map((event) => JSON.stringify(event)).join('\n'));
      const logViolations = findInvariantViolations(events);
      if (!logViolations.length) continue;
      violations.push(...logViolations, `in ${session.key}:`, ...events.map((event) => JSON.stringify(event)));
      await session.stop();
    }
    if (violations.length) throw new Error(violations.join('\n'));
  }
}

/**
 * A cluster for the enclosing file or `describe`. After each test its faults are undone, and each
 * `cluster.createSession()` must become idle with a log that violates no invariant. SHOW_EVENTS=1 prints the logs.
 */
export function useCluster(options?: ClusterOptions): Cluster {
  const cluster = new CheckedCluster(options);
  beforeAll(() => cluster.start());
  afterEach(() => cluster.checkInvariants());
  afterAll(() => cluster.stop());
  return cluster;
}
