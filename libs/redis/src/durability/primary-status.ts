import type { Redis } from 'ioredis';
import type { Config } from '#libs/config';
import type { RedisInfo } from '../redis-info.js';
import { ReplicaQuorum } from './replica-quorum.js';
import { findSyncRisk, formatRisk, getSyncPolicy, type SyncPolicy } from './sync-policy.js';

/** What makes a write durable on a primary now. */
export interface Requirement {
  replicaCount: number;
  /** Replicas do not replace the disk: they discard whatever a restarted primary has lost. */
  awaitsSync: boolean;
  /** Why no write can be confirmed, if none can. */
  problem?: string;
}

const createUnsatisfiableRequirement = (problem: string): Requirement => ({
  replicaCount: 0,
  awaitsSync: false,
  problem,
});

const POSSIBLE_FAILOVER = createUnsatisfiableRequirement(
  'Redis may be failing over: a replica has just disconnected, or the sentinels do not confirm the primary.',
);

/** Whether Redis's own reply to a write meets `requirement`. */
export const isMetByReply = ({ replicaCount, awaitsSync, problem }: Requirement): boolean =>
  replicaCount === 0 && !awaitsSync && !problem;

/** What this process knows about one primary. */
export class PrimaryStatus {
  private readonly quorum: ReplicaQuorum;
  private syncPolicy?: SyncPolicy;

  constructor(
    private readonly settings: Config['redis'],
    isCurrentPrimary: () => Promise<boolean>,
  ) {
    this.quorum = new ReplicaQuorum(isCurrentPrimary);
  }

  /** Makes the next `getRequirement` read the server's settings again. */
  resetSyncPolicy(): void {
    this.syncPolicy = undefined;
  }

  async getRequirement(client: Redis, info: RedisInfo): Promise<Requirement> {
    const { waitForReplica, acceptDataLoss } = this.settings;
    if (waitForReplica && info.role !== 'master') return POSSIBLE_FAILOVER;
    const replicaCount = waitForReplica ? await this.quorum.getRequiredCount(info) : 0;
    if (replicaCount === undefined) return POSSIBLE_FAILOVER;
    if (acceptDataLoss) return { replicaCount, awaitsSync: false };

    const policy = (this.syncPolicy ??= await getSyncPolicy(client, info));
    const risk = findSyncRisk(policy, info);
    if (risk && !risk.isTolerated) return createUnsatisfiableRequirement(formatRisk(risk));
    return { replicaCount, awaitsSync: policy.kind === 'deferred' };
  }
}
