// The input and output of scripts/appendEvents.lua.
import type { SessionState } from '#libs/session';
import type { FeedUpdate } from './feed/feed-update.js';
import type { PrivateUpdate } from './private-values/private-update.js';
import type { IndexUpdate } from './session-list/index-update.js';
import type { StreamEntry, StreamVersion } from './stream-entry.js';
import type { UsageUpdate } from './usage/usage-update.js';

/** The bytes of a message's attachments, by id. */
export type AttachmentFiles = ReadonlyMap<string, Buffer>;

/** Milliseconds from now by Redis's clock. `'never'` removes the deadline, and `undefined` leaves it unchanged. */
export type DeadlineUpdate = number | 'never' | undefined;

export interface AppendOptions {
  sessionKey: string;
  expectedVersion: StreamVersion;
  /** Absent when there are no events, and the append only checks the version. */
  newVersion?: StreamVersion;
  /** A stored snapshot of another version is ignored. */
  snapshotVersion: number;
  /** Alternating names and values for the meta hash. */
  metaFields?: string[];
  /** The serialized `SessionListItem`. Present when the commit counts as activity. */
  listItem?: string;
  /** Only with `listItem`. */
  index?: IndexUpdate;
  workerDeadlineInMs: DeadlineUpdate;
  deliveryDeadlineInMs: DeadlineUpdate;
  /** Present with `deliveryDeadlineInMs`. */
  undeliveredKey?: string;
  delayDeadlineInMs: DeadlineUpdate;
  /** Present with `delayDeadlineInMs`. */
  delayedKey?: string;
  /** Present when the events end a run or report tokens. */
  usage?: UsageUpdate;
  /** Absent while the feed is known to be disabled. */
  feed?: FeedUpdate;
  privateUpdate?: PrivateUpdate;
  /** The message ids that must be new, each with its field in the meta hash. */
  uniqueFields?: Record<string, string>;
  /** Redis rejects such an append when it is out of memory. */
  isMemoryLimited?: boolean;
  /** Deletes the attachments and the thread. */
  clearsHistory?: boolean;
  /** With `clearsHistory`: the files that outlast it. */
  keptFileIds?: string[];
  writerId: string;
  /** The writer has had several conflicts in a row. */
  requestsPriority?: boolean;
  /** The writer is itself one of the log's subscribers. */
  isSubscribed: boolean;
}

export interface AppendRequest {
  options: AppendOptions;
  serializedEvents: string;
  serializedSnapshot?: string;
  files?: AttachmentFiles;
}

/** What a writer with a stale version has missed. */
export interface MissedEntries {
  /** The log does not have the writer's version: it was erased, or a failover lost its end. */
  hasDiverged: boolean;
  snapshot?: { version: StreamVersion; state: SessionState };
  entries: StreamEntry[];
}

export type AppendResult =
  | { outcome: 'stored'; deltaSubscriberCount: number }
  | ({ outcome: 'conflict'; isSnapshotMissing: boolean } & MissedEntries)
  | { outcome: 'duplicate'; messageIds: string[] }
  | { outcome: 'wait' | 'out-of-memory' | 'archived' };
