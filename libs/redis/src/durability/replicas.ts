import type { RedisInfo } from '../redis-info.js';

const getReplicaLines = (info: RedisInfo): string[] =>
  Object.entries(info).flatMap(([name, value]) => (/^slave\d/.test(name) ? value! : []));

/** The seconds since each online replica last reported to its primary. */
export const getReplicaLags = (info: RedisInfo): number[] =>
  getReplicaLines(info)
    .filter((line) => line.includes('state=online'))
    .map((line) => Number(/lag=(\d+)/.exec(line)?.[1] ?? 0));

/** Only an online replica can confirm a write. */
export const hasOnlineReplica = (info: RedisInfo): boolean => getReplicaLags(info).length > 0;

/** Includes a replica that is still loading the primary's data. */
export const hasConnectedReplica = (info: RedisInfo): boolean => getReplicaLines(info).length > 0;
