import { Cluster, Command, type Redis } from 'ioredis';
import { LRUCache } from 'lru-cache';
import { runPeriodically, waitForEndOfTick } from '#libs/common';
import { logger } from '#libs/common/logger';
import type { Config } from '#libs/config';
import { getPrimaries, type RedisClient } from '../create-client.js';
import { loadScript } from '../lua-loader.js';
import { getRedisInfo, type RedisInfo } from '../redis-info.js';
import type { RedisUrl } from '../redis-url.js';
import { DEFERRED_SYNC_TIMEOUT_MS } from '../timeouts.js';
import { isMetByReply, PrimaryStatus, type Requirement } from './primary-status.js';
import { hasConnectedReplica } from './replicas.js';
import { isCurrentPrimary } from './sentinel-quorum.js';

const POLL_INTERVAL_MS = 2000;
const REPLICA_TIMEOUT_MS = 500;
const MAX_TRACKED_PRIMARIES = 1000;
const INFO_SECTIONS = ['server', 'replication', 'persistence'];

// The read and the wait must reach the same server, so this connection never reconnects.
const NO_RECONNECT_OPTIONS = {
  retryStrategy: null,
  reconnectOnError: null,
  sentinelRetryStrategy: () => null,
  failoverDetector: false,
};

/** A write that has been made, and that a failover or a crash may still undo. */
export interface Write {
  /** A key in the write's slot that may be overwritten. */
  barrierKey: string;
  /** Whether the server behind `client` has the write. */
  isApplied(client: Redis): Promise<boolean>;
}

interface WaitConnection {
  client: Redis;
  pendingChecks: { write: Write; resolve(isDurable: boolean): void }[];
  isBusy: boolean;
}

/**
 * Checks whether a write is on the primary's replicas and on its disk. A wait blocks its connection,
 * so each primary gets a dedicated one, and all checks that arrive during one wait share the next.
 */
export class DurabilityMonitor implements Disposable {
  /** False while Redis's own reply proves a write durable: one server that syncs every write. */
  isActive = false;
  /** A check may take until Redis's next periodic sync. */
  hasDeferredSync = false;
  /** Why the latest check failed, if it did. */
  problem?: string;

  private readonly statusByRunId = new LRUCache<string, PrimaryStatus>({ max: MAX_TRACKED_PRIMARIES });
  private readonly connections = new Map<string, WaitConnection>();
  private readonly barrierScript = loadScript(new URL('../scripts/writeBarrier.lua', import.meta.url));
  private readonly polling = new AbortController();

  constructor(
    private readonly commands: RedisClient,
    private readonly url: RedisUrl,
    private readonly config: Config,
  ) {
    commands.on('close', () => this.closeConnections());
  }

  async startPolling(): Promise<void> {
    await this.pollPrimaries();
    void runPeriodically(POLL_INTERVAL_MS, this.polling.signal, () => this.pollPrimaries().catch(() => {}));
  }

  /** False means "not yet, or lost". */
  isDurable(write: Write): Promise<boolean> | true {
    if (!this.isActive) return true;
    const connection = this.getConnection(write.barrierKey);
    if (!connection) return Promise.resolve(false);
    if (!connection.isBusy) void this.processChecks(connection);
    return new Promise((resolve) => connection.pendingChecks.push({ write, resolve }));
  }

  [Symbol.dispose](): void {
    this.polling.abort();
    this.closeConnections();
  }

  private closeConnections(): void {
    for (const { client } of this.connections.values()) client.disconnect();
    this.connections.clear();
  }

  private async pollPrimaries(): Promise<void> {
    const primaries = await Promise.all(
      getPrimaries(this.commands).map(async (client) => {
        const info = await getRedisInfo(client, ...INFO_SECTIONS);
        const status = this.getStatus(info);
        status.resetSyncPolicy();
        return { info, requirement: await status.getRequirement(client, info) };
      }),
    );
    // Checks begin before a replica is online, so that none can be promoted between two polls.
    const expectsReplica = this.url.topology === 'sentinel' || primaries.some(({ info }) => hasConnectedReplica(info));
    const requirements = primaries.map(({ requirement }) => requirement);
    this.isActive = (expectsReplica && this.config.redis.waitForReplica) || !requirements.every(isMetByReply);
    this.hasDeferredSync = requirements.some(({ awaitsSync }) => awaitsSync);
    if (!this.isActive) this.problem = undefined;
  }

  private getStatus({ run_id: runId = '' }: RedisInfo): PrimaryStatus {
    const { url, config, statusByRunId } = this;
    const confirmPrimary = async (): Promise<boolean> =>
      url.topology !== 'sentinel' || isCurrentPrimary(url, config, runId);
    if (!statusByRunId.has(runId)) statusByRunId.set(runId, new PrimaryStatus(config.redis, confirmPrimary));
    return statusByRunId.get(runId)!;
  }

  private getConnection(key: string): WaitConnection | undefined {
    const { commands } = this;
    const address = commands instanceof Cluster ? commands.slots[new Command('get', [key]).getSlot()!]?.[0] : '';
    if (address === undefined) return undefined;
    const existing = this.connections.get(address);
    if (existing && existing.client.status !== 'end') return existing;

    const primary = getPrimaries(commands).find(
      ({ options }) => !address || `${options.host}:${options.port}` === address,
    );
    if (!primary) return undefined;
    const client = primary.duplicate(NO_RECONNECT_OPTIONS).on('error', () => {});
    const connection = { client, pendingChecks: [], isBusy: false };
    this.connections.set(address, connection);
    return connection;
  }

  private async processChecks(connection: WaitConnection): Promise<void> {
    const { client, pendingChecks } = connection;
    connection.isBusy = true;
    do {
      await waitForEndOfTick();
      const checks = pendingChecks.splice(0);
      const results = await this.checkWrites(
        client,
        checks.map(({ write }) => write),
      ).catch((): boolean[] => []);
      // The writes may be on another server than this connection's, and a new connection looks the primary up again.
      if (!results.includes(true)) client.disconnect();
      checks.forEach((check, index) => check.resolve(results[index] ?? false));
    } while (pendingChecks.length > 0);
    connection.isBusy = false;
  }

  private async checkWrites(client: Redis, writes: Write[]): Promise<boolean[]> {
    const [appliedFlags, info] = await Promise.all([
      Promise.all(writes.map((write) => write.isApplied(client).catch(() => false))),
      getRedisInfo(client, ...INFO_SECTIONS),
    ]);
    const requirement = await this.getStatus(info).getRequirement(client, info);
    const problem = await this.waitForRequirement(client, requirement, writes[0]!.barrierKey);
    if (problem && problem !== this.problem) logger.warn({ cause: problem }, 'Writes to Redis cannot be confirmed');
    this.problem = problem;
    return problem ? [] : appliedFlags;
  }

  /** Resolves to the reason, if the primary's writes so far do not meet `requirement` in time. */
  private async waitForRequirement(
    client: Redis,
    requirement: Requirement,
    barrierKey: string,
  ): Promise<string | undefined> {
    const { replicaCount, awaitsSync, problem } = requirement;
    if (problem || isMetByReply(requirement)) return problem;

    const [, confirmedCount, [syncedCount]] = await Promise.all([
      client.eval(this.barrierScript, 1, barrierKey),
      replicaCount > 0 ? client.wait(replicaCount, REPLICA_TIMEOUT_MS) : 0,
      awaitsSync ? (client.call('WAITAOF', 1, 0, DEFERRED_SYNC_TIMEOUT_MS) as Promise<number[]>) : [1],
    ]);
    if (confirmedCount < replicaCount) return 'A replica of Redis does not respond.';
    return syncedCount ? undefined : 'Redis does not sync its append-only file. Set "appendfsync always".';
  }
}
