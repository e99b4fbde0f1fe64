import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { runPeriodically } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Timings } from '#libs/config';
import { RedisConnections, type Script } from '#libs/redis';
import { EventStore } from '../event-store.service.js';
import type { Shard } from '../keys.js';
import { PubSubService } from '../pub-sub/pub-sub.service.js';
import type { SessionHandle } from '../session-handle.js';

/** Watched sessions without a lease are checked on every fourth renewal. */
const RENEWALS_PER_FULL_CHECK = 4;
const STALE = -1;

/** One timer for all watched sessions: it renews leases, and refreshes caches whose notifications were lost. */
@Injectable()
export class LeaseRenewalService implements OnModuleInit, OnApplicationShutdown {
  private readonly renewScript: Script<number[]>;
  private readonly ownersBySession = new Map<string, string>();
  private readonly shutdown = new AbortController();
  private renewalCount = 0;

  constructor(
    private readonly eventStore: EventStore,
    private readonly pubSub: PubSubService,
    private readonly redis: RedisConnections,
    private readonly timings: Timings,
  ) {
    this.renewScript = redis.defineScript(new URL('../scripts/renewLeases.lua', import.meta.url));
  }

  onModuleInit(): void {
    void runPeriodically(this.timings.leaseRenewalIntervalMs, this.shutdown.signal, () => this.renewLeases());
  }

  onApplicationShutdown(): void {
    this.shutdown.abort();
  }

  /** Renews `owner`'s lease on a watched session until the result is disposed of. */
  holdLease(key: string, owner: string): Disposable {
    this.ownersBySession.set(key, owner);
    return {
      [Symbol.dispose]: () => {
        if (this.isHoldingLease(key, owner)) this.ownersBySession.delete(key);
      },
    };
  }

  isHoldingLease(key: string, owner: string): boolean {
    return this.ownersBySession.get(key) === owner;
  }

  /** It does not wait for the replies, so that one unresponsive cluster node delays no other node's leases. */
  private renewLeases(): void {
    this.eventStore.evictIdleSessions();
    if (!this.redis.isReachable) return;

    const isFullCheck = ++this.renewalCount % RENEWALS_PER_FULL_CHECK === 0;
    const sessions = this.eventStore
      .getWatchedSessions()
      .filter(({ key }) => isFullCheck || this.ownersBySession.has(key));
    if (isFullCheck && sessions.length > 0) this.pubSub.pingConnection();

    const renewals = Map.groupBy(sessions, ({ keys }) => keys.shard)
      .entries()
      .map(([shard, shardSessions]) => this.renewShardLeases(shard, shardSessions));
    Promise.all(renewals).catch((error: unknown) => warnThrottled({ err: error }, 'Could not renew leases'));
  }

  private async renewShardLeases(shard: Shard, sessions: SessionHandle[]): Promise<void> {
    const watched = sessions.map(({ key, version }) => [key, version, this.ownersBySession.get(key) ?? '']);
    const results = await this.renewScript(
      [shard.deadlinesKey, shard.migrationGuardKey],
      [shard.metaPrefix, shard.deltasPrefix, this.timings.runLeaseMs, JSON.stringify(watched)],
    );
    sessions.forEach(({ subscription }, index) => {
      if (results[index] === STALE) subscription.refreshInBackground();
      else subscription.setDeltaSubscriberCount(results[index]!);
    });
  }
}
