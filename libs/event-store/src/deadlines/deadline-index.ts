import { Injectable } from '@nestjs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Timings } from '#libs/config';
import { isPermanentError, PERMANENT_ERROR_DELAY_MS, RedisConnections, type Script } from '#libs/redis';
import type { CrashAttribution } from '#libs/session';
import { SHARDS, type SessionKeys, type Shard } from '../keys.js';
import type { StreamVersion } from '../stream-entry.js';

const SESSIONS_PER_SHARD = 64;
const DELIVERY_RECHECK_DELAY_MS = 5000;

export interface OverdueSession {
  key: string;
  expiredOwner?: string;
  attribution?: CrashAttribution;
}

export interface Sweep {
  sessions: OverdueSession[];
  /** `sweepIntervalMs`, or less if another lease can be taken over sooner. */
  nextSweepInMs: number;
}

type OverdueEntry = [sessionKey: string, owner: string, attribution: CrashAttribution | ''];

export interface Backlog {
  /** The number of sessions that are overdue for a worker. */
  sessions: number;
  oldestMs: number;
  /** The number of sessions with pending deliveries. */
  undelivered: number;
  /** The number of runs that wait for their model. */
  delayed: number;
}

/** Reads the deadlines that each commit maintains: when a session is overdue for a worker, or for delivery. */
@Injectable()
export class DeadlineIndex {
  private readonly overdueScript: Script<[entries: OverdueEntry[], nextSweepInMs: number]>;
  private readonly postponeScript: Script<null>;
  private readonly undeliveredScript: Script<string[]>;
  private readonly backlogScript: Script<[sessionCount: number, oldestMs: number]>;

  constructor(
    private readonly redis: RedisConnections,
    private readonly timings: Timings,
  ) {
    this.overdueScript = redis.defineScript(new URL('../scripts/getOverdueSessions.lua', import.meta.url));
    this.postponeScript = redis.defineScript(new URL('../scripts/postponeDeadline.lua', import.meta.url));
    this.undeliveredScript = redis.defineScript(new URL('../scripts/claimUndeliveredSessions.lua', import.meta.url));
    this.backlogScript = redis.defineScript(new URL('../scripts/getBacklog.lua', import.meta.url));
  }

  /** Some of the sessions whose lease has expired or whose wake-up job was lost, round-robin across shards. */
  async getOverdueSessions(): Promise<Sweep> {
    const { runLeaseMs, leaseRenewalIntervalMs, takeoverGraceMs, sweepIntervalMs } = this.timings;
    const durations = [runLeaseMs, leaseRenewalIntervalMs, takeoverGraceMs, sweepIntervalMs];
    const replies = SHARDS.map(
      ({ deadlinesKey, migrationGuardKey, sweepsKey, metaPrefix, logPrefix, attributionPrefix }) =>
        this.overdueScript(
          [deadlinesKey, migrationGuardKey, sweepsKey],
          [metaPrefix, SESSIONS_PER_SHARD, logPrefix, PERMANENT_ERROR_DELAY_MS, attributionPrefix, ...durations],
        ),
    );
    const shardSweeps = await collectShardReplies(replies);
    const sessions = shardSweeps
      .flatMap(([entries]) =>
        entries.map(([key, owner, attribution], rank) => ({
          key,
          expiredOwner: owner || undefined,
          attribution: attribution || undefined,
          rank,
        })),
      )
      .sort((a, b) => a.rank - b.rank);
    return { sessions, nextSweepInMs: Math.min(...shardSweeps.map(([, delayMs]) => delayMs)) };
  }

  /** Has no effect unless the session's log is still at `version`. */
  async postponeDeadline(
    { session, shard, meta }: SessionKeys,
    version: StreamVersion,
    delayMs: number,
  ): Promise<void> {
    await this.postponeScript([shard.deadlinesKey, meta], [session, version, delayMs]);
  }

  /** Some of the sessions whose pending deliveries may have lost their jobs. Each goes to one caller at a time. */
  async claimUndeliveredSessions(): Promise<string[]> {
    const replies = SHARDS.map(({ undeliveredKey, migrationGuardKey, metaPrefix }) =>
      this.undeliveredScript(
        [undeliveredKey, migrationGuardKey],
        [metaPrefix, SESSIONS_PER_SHARD, DELIVERY_RECHECK_DELAY_MS],
      ),
    );
    return (await collectShardReplies(replies)).flat();
  }

  async getBacklog(): Promise<Backlog> {
    const backlogs = await Promise.all(SHARDS.map((shard) => this.getShardBacklog(shard)));
    return backlogs.reduce((total, backlog) => ({
      sessions: total.sessions + backlog.sessions,
      oldestMs: Math.max(total.oldestMs, backlog.oldestMs),
      undelivered: total.undelivered + backlog.undelivered,
      delayed: total.delayed + backlog.delayed,
    }));
  }

  private async getShardBacklog({ deadlinesKey, undeliveredKey, delayedKey }: Shard): Promise<Backlog> {
    const [[sessions, oldestMs], undelivered, delayed] = await Promise.all([
      this.backlogScript([deadlinesKey]),
      this.redis.commands.zcard(undeliveredKey),
      this.redis.commands.zcard(delayedKey),
    ]);
    return { sessions, oldestMs, undelivered, delayed };
  }
}

/** Skips a shard with a permanent error, unless all have one. */
async function collectShardReplies<Reply>(replies: Promise<Reply>[]): Promise<Reply[]> {
  const results = await Promise.allSettled(replies);
  const values = results.filter((result) => result.status === 'fulfilled').map(({ value }) => value);
  for (const result of results.filter((result) => result.status === 'rejected')) {
    if (values.length === 0 || !isPermanentError(result.reason)) throw result.reason;
    warnThrottled({ err: result.reason }, 'Redis refused the sweep of a shard');
  }
  return values;
}
