import type { Redis } from 'ioredis';
import { isPermanentError } from '../errors.js';
import type { RedisInfo } from '../redis-info.js';
import { hasOnlineReplica } from './replicas.js';

const MIN_WAITAOF_VERSION = '7.2';
const CONFIG_RETRY_DELAY_MS = 60_000;
const ALWAYS_SYNC_FIX = 'Set "appendonly yes" and "appendfsync always".';

/** How a write comes to be on a primary's disk. */
export type SyncPolicy =
  /** Redis syncs it before it replies. */
  | { kind: 'always' }
  /** Redis syncs it later, and WAITAOF tells when. `setting` is absent if steerq may not read it. */
  | { kind: 'deferred'; setting?: string }
  /** steerq cannot tell when, if ever. `cause` completes the phrase "it has". */
  | { kind: 'unsafe'; cause: string; fix: string };

/** A way to lose acknowledged writes. */
export interface DataLossRisk {
  description: string;
  fix: string;
  /** Whether steerq uses the server even without `redis.acceptDataLoss`. */
  isTolerated: boolean;
}

/** Hosted services often forbid CONFIG, and each attempt is another entry in their ACL log. */
const configRetryTimes = new WeakMap<Redis, number>();

/** `info` must have the sections `server` and `persistence`. */
export async function getSyncPolicy(client: Redis, info: RedisInfo): Promise<SyncPolicy> {
  if (info.aof_enabled !== '1') return createUnsafePolicy('no append-only file');
  const [fsync, skipsOnRewrite] = await readSettings(client, ['appendfsync', 'no-appendfsync-on-rewrite']);
  if (fsync === 'always' && skipsOnRewrite !== 'yes') return { kind: 'always' };

  const setting = fsync === 'always' ? 'no-appendfsync-on-rewrite yes' : fsync && `appendfsync ${fsync}`;
  const hasWaitAof = info.redis_version!.localeCompare(MIN_WAITAOF_VERSION, 'en', { numeric: true }) >= 0;
  if (hasWaitAof && fsync !== 'no') return { kind: 'deferred', setting };
  if (!setting) {
    const cause = 'an appendfsync setting that steerq may not read';
    return createUnsafePolicy(cause, `Allow "+config|get", or use Redis ${MIN_WAITAOF_VERSION} or later.`);
  }
  const fix = fsync === 'always' ? 'Set "no-appendfsync-on-rewrite no".' : ALWAYS_SYNC_FIX;
  return createUnsafePolicy(`"${setting}"`, fix);
}

/** A replica makes an unsafe policy tolerable, because some hosted services offer replicas and no append-only file. */
export function findSyncRisk(policy: SyncPolicy, info: RedisInfo): DataLossRisk | undefined {
  if (policy.kind !== 'unsafe') return undefined;
  const { cause, fix } = policy;
  const isTolerated = hasOnlineReplica(info);
  const description = isTolerated
    ? `Redis could lose messages, on its replicas too, if the primary restarts before a failover: it has ${cause}.`
    : `Redis could lose messages in a crash: it has ${cause} and no replica.`;
  return { description, fix, isTolerated };
}

export const formatRisk = ({ description, fix }: DataLossRisk): string => `${description} ${fix}`;

const createUnsafePolicy = (cause: string, fix = ALWAYS_SYNC_FIX): SyncPolicy => ({ kind: 'unsafe', cause, fix });

async function readSettings(client: Redis, names: string[]): Promise<(string | undefined)[]> {
  if (performance.now() < (configRetryTimes.get(client) ?? 0)) return [];
  try {
    const replies = (await Promise.all(names.map((name) => client.config('GET', name)))) as string[][];
    return replies.map(([, value]) => value);
  } catch (error) {
    if (!isPermanentError(error)) throw error;
    configRetryTimes.set(client, performance.now() + CONFIG_RETRY_DELAY_MS);
    return [];
  }
}
