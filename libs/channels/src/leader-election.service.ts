import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Injectable } from '@nestjs/common';
import { sleepUnlessAborted } from '#libs/common';
import { logger } from '#libs/common/logger';
import { Timings } from '#libs/config';
import { RedisConnections, type Script } from '#libs/redis';

/** `termSignal` aborts when this process stops being the leader. */
type LeaderTask = (termSignal: AbortSignal) => Promise<unknown>;

/** Elects, for each outlet, the one replica that polls, holds the socket and sends. */
@Injectable()
export class LeaderElectionService {
  private readonly candidateId = randomUUID();
  private readonly leaseScript: Script<number>;

  constructor(
    private readonly redis: RedisConnections,
    private readonly timings: Timings,
  ) {
    this.leaseScript = redis.defineScript(new URL('scripts/renewLeaderLease.lua', import.meta.url));
  }

  /** Runs `leaderTask` whenever this process holds the outlet's lease, until `shutdownSignal` aborts. */
  async runWhileLeader(outlet: string, leaderTask: LeaderTask, shutdownSignal: AbortSignal): Promise<void> {
    const { leaderLeaseMs, leaseRenewalIntervalMs } = this.timings;
    do {
      if (await this.renewLease(outlet, leaderLeaseMs)) await this.runTerm(outlet, leaderTask, shutdownSignal);
    } while (await sleepUnlessAborted(leaseRenewalIntervalMs, shutdownSignal));
  }

  private async runTerm(outlet: string, leaderTask: LeaderTask, shutdownSignal: AbortSignal): Promise<void> {
    const term = new AbortController();
    setMaxListeners(0, term.signal);
    logger.info({ outlet }, 'This process now serves the outlet');
    const taskCompletion = leaderTask(term.signal).catch((error: unknown) =>
      logger.error({ outlet, err: error }, "The outlet's leader task threw an unexpected error"),
    );

    await this.renewUntilLost(outlet, shutdownSignal);
    term.abort();
    if (!shutdownSignal.aborted) logger.warn({ outlet }, 'This process has lost its lease on the outlet');
    await taskCompletion;
    await this.renewLease(outlet, 0);
  }

  /** Also tracks the expiry locally: a leader that cannot reach Redis must disconnect before another takes over. */
  private async renewUntilLost(outlet: string, shutdownSignal: AbortSignal): Promise<void> {
    const { leaderLeaseMs, leaseRenewalIntervalMs } = this.timings;
    let expiresAt = performance.now() + leaderLeaseMs;
    while ((await sleepUnlessAborted(leaseRenewalIntervalMs, shutdownSignal)) && performance.now() < expiresAt) {
      const requestedAt = performance.now();
      const isHolder = await this.renewLease(outlet, leaderLeaseMs);
      if (isHolder === false) return;
      if (isHolder) expiresAt = requestedAt + leaderLeaseMs;
    }
  }

  /** A `durationMs` of 0 releases the lease. Resolves to undefined if Redis is unavailable. */
  private renewLease(outlet: string, durationMs: number): Promise<boolean | undefined> {
    return this.redis
      .runWithTimeout(() => this.leaseScript([`steerq:{channels}:leader:${outlet}`], [this.candidateId, durationMs]))
      .then(Boolean, () => undefined);
  }
}
