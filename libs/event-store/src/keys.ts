import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';

/** Part of the stored format: a session's shard must never change. */
const SHARD_COUNT = 32;

/** The keys of one shard. Each starts with its hash tag, and Redis reads only the first, so braces in a session key are inert. */
export interface Shard {
  /** Sorted set: the time at which each session is overdue for a worker. For a running session, its lease expiry. */
  deadlinesKey: string;
  /** Sorted set: each session's last activity, in microseconds. */
  activityKey: string;
  /** As `activityKey`, for archived sessions. */
  archivedKey: string;
  /** Hash: what each session can be searched and filtered by. See `sessionIndex.lua`. */
  directoryKey: string;
  /** A sorted set for each `AttentionStatus`: as `activityKey`, for the sessions that have it. */
  statusPrefix: string;
  /** Sorted set: the sessions with pending deliveries, by when to check their jobs. */
  undeliveredKey: string;
  /** Sorted set: the sessions whose run waits for its model, by when it is resumed at the latest. */
  delayedKey: string;
  /** Set: the archive files that are yet to be deleted. */
  discardedFilesKey: string;
  /** Sorted set, ordered by name: the tenants that have a hash under `usagePrefix`. */
  usageTenantsKey: string;
  /** Stream: a pointer to each commit's copy under `feedEventsPrefix`. It exists only while the feed is enabled. */
  feedKey: string;
  /** Hash: the feed's `retentionMs`, and when a process that has it configured last wrote it. */
  feedSettingsKey: string;
  /** String: when the shard was swept, from which its outages are detected. It expires. */
  sweepsKey: string;
  retentionLockKey: string;
  barrierKey: string;
  /**
   * Never exists. During a slot migration, a cluster defers every script that declares a missing key beside another.
   * A script that computes its keys declares this one, and so always sees the whole shard.
   */
  migrationGuardKey: string;
  logPrefix: string;
  metaPrefix: string;
  filesPrefix: string;
  threadPrefix: string;
  deltasPrefix: string;
  /** A hash for each session: the private contexts and the instructions of its open work. */
  privatePrefix: string;
  /** Two hashes for each session: the private contexts of its messages that failed on even and on odd days. They expire. */
  failedPrivatePrefix: string;
  /** A stream for each session: its groups' recent lines that were not for the bot. They expire. */
  linesPrefix: string;
  /** A hash for each session, named by `getSessionDigest`: a copy of each commit, by its id in `feedKey`. */
  feedEventsPrefix: string;
  /** A hash for each tenant: its `StoredUsageRow`s as JSON, by the number of the UTC day. */
  usagePrefix: string;
  /** The keys of a restore or an import in progress. They expire. */
  stagingPrefix: string;
  /** The markers of erasures that are not confirmed yet. They expire. */
  erasurePrefix: string;
  /** Strings, by owner: the `CrashAttribution` that a worker has left for a run. They expire. */
  attributionPrefix: string;
}

export const SHARDS: readonly Shard[] = Array.from({ length: SHARD_COUNT }, (_, index) => ({
  deadlinesKey: `steerq:{${index}}:agenda`,
  activityKey: `steerq:{${index}}:sessions`,
  archivedKey: `steerq:{${index}}:archived`,
  directoryKey: `steerq:{${index}}:directory`,
  statusPrefix: `steerq:{${index}}:status:`,
  undeliveredKey: `steerq:{${index}}:undelivered`,
  delayedKey: `steerq:{${index}}:delayed`,
  discardedFilesKey: `steerq:{${index}}:discarded`,
  usageTenantsKey: `steerq:{${index}}:usage-tenants`,
  feedKey: `steerq:{${index}}:feed`,
  feedSettingsKey: `steerq:{${index}}:feed-settings`,
  sweepsKey: `steerq:{${index}}:sweeps`,
  retentionLockKey: `steerq:{${index}}:housekeeper`,
  barrierKey: `steerq:{${index}}:barrier`,
  migrationGuardKey: `steerq:{${index}}:steady`,
  logPrefix: `steerq:{${index}}:log:`,
  metaPrefix: `steerq:{${index}}:meta:`,
  filesPrefix: `steerq:{${index}}:files:`,
  threadPrefix: `steerq:{${index}}:thread:`,
  deltasPrefix: `steerq:{${index}}:deltas:`,
  privatePrefix: `steerq:{${index}}:private:`,
  failedPrivatePrefix: `steerq:{${index}}:failed-private:`,
  linesPrefix: `steerq:{${index}}:lines:`,
  feedEventsPrefix: `steerq:{${index}}:feed-events:`,
  usagePrefix: `steerq:{${index}}:usage:`,
  stagingPrefix: `steerq:{${index}}:staging:`,
  erasurePrefix: `steerq:{${index}}:erasure:`,
  attributionPrefix: `steerq:{${index}}:crash:`,
}));

export interface SessionKeys {
  session: string;
  shard: Shard;
  /** Stream: the events. Also the channel on which its entries are published. */
  log: string;
  /** Hash: the head, the owner, the list item, the snapshot and the index of messages. */
  meta: string;
  /** Hash: the attachments' bytes, by id. */
  files: string;
  /** List: a runtime's own record of the history. */
  thread: string;
  /** The channel of streamed model text. */
  deltas: string;
}

export function getSessionKeys(session: string): SessionKeys {
  const shard = SHARDS[crc32(session) % SHARD_COUNT]!;
  return {
    session,
    shard,
    log: shard.logPrefix + session,
    meta: shard.metaPrefix + session,
    files: shard.filesPrefix + session,
    thread: shard.threadPrefix + session,
    deltas: shard.deltasPrefix + session,
  };
}

/** They are erased with the session, and are neither exported nor archived. */
export const getPrivateKeys = ({ shard, session }: SessionKeys): { key: string; failedKeys: string[] } => ({
  key: shard.privatePrefix + session,
  failedKeys: ['even', 'odd'].map((day) => `${shard.failedPrivatePrefix}${day}:${session}`),
});

/** Stands for a session in the feed's pointers, which outlast its erasure. */
export const getSessionDigest = (session: string): string => hash('sha256', session, 'base64url').slice(0, 22);

/** What a session stores beside its log, with the Redis type. Each part is exported, archived and erased with it. */
export const PART_TYPES = { files: 'hash', thread: 'list' } as const;
export type SessionPart = keyof typeof PART_TYPES;
export const SESSION_PARTS = Object.keys(PART_TYPES) as SessionPart[];

/** The prefixes of the meta fields that hold the `seq` of a message's events, by event type. */
export const MESSAGE_FIELD_PREFIXES = {
  'message.received': 'm:',
  'message.edited': 'e:',
  'message.transcribed': 't:',
  'message.settled': 's:',
} as const;

/**
 * The meta field that holds the `seq` of a call's last `approval.requested`.
 * A model writes `callId`, and Lua's JSON parser would reject a lone surrogate on every retry of the append.
 */
export const getApprovalField = (callId: string): string => `a:${callId.toWellFormed()}`;
