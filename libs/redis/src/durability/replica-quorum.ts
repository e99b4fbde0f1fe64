import type { RedisInfo } from '../redis-info.js';
import { getReplicaLags } from './replicas.js';

/** A replica that has just disconnected may be the new primary, so it is still required for this long. */
export const REPLICA_REQUIRED_FOR_MS = 6000;
/** A healthy replica reports every second. */
const MAX_LAG_SECONDS = 2;

/** How many of one primary's replicas must have a write: all of them, because a failover may promote any one. */
export class ReplicaQuorum {
  /** Absent until `isCurrentPrimary` has first been true. */
  private replicaCount?: number;
  private lastCompleteAt = -Infinity;

  constructor(private readonly isCurrentPrimary: () => Promise<boolean>) {}

  /** Resolves to `undefined` while this server may already have been replaced as the primary. */
  async getRequiredCount(info: RedisInfo, now = performance.now()): Promise<number | undefined> {
    const lags = getReplicaLags(info);
    const isComplete = lags.length >= (this.replicaCount ?? Infinity);
    if (isComplete || (now - this.lastCompleteAt > REPLICA_REQUIRED_FOR_MS && (await this.isCurrentPrimary()))) {
      this.replicaCount = lags.length;
      this.lastCompleteAt = now;
    }
    if (this.replicaCount !== lags.length) return undefined;
    // A promoted replica disconnects, so one that is connected but stalled is not waited for while another responds.
    return lags.filter((lag) => lag <= MAX_LAG_SECONDS).length || Math.min(lags.length, 1);
  }
}
