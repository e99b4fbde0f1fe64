// The writes whose durability is waited for, each with the read that finds it on a server.
import type { Write } from '#libs/redis';
import { MESSAGE_FIELD_PREFIXES, type SessionKeys, type Shard } from './keys.js';
import type { StreamVersion } from './stream-entry.js';

export const describeAppend = ({ log, shard }: SessionKeys, version: StreamVersion): Write => ({
  barrierKey: shard.barrierKey,
  isApplied: async (client) => (await client.xrange(log, version, version)).length > 0,
});

export const describeFinalStatus = ({ meta, shard }: SessionKeys, messageId: string): Write => ({
  barrierKey: shard.barrierKey,
  isApplied: async (client) =>
    (await client.hexists(meta, MESSAGE_FIELD_PREFIXES['message.settled'] + messageId)) === 1,
});

/** Only the marker proves an erasure: the key may be in use again, and a lagging server may lack the erased version. */
export const describeErasure = ({ shard }: SessionKeys, markerKey: string): Write => ({
  barrierKey: shard.barrierKey,
  isApplied: async (client) => (await client.exists(markerKey)) === 1,
});

export const describeFeedEntry = ({ feedKey, barrierKey }: Shard, entryId: string): Write => ({
  barrierKey,
  isApplied: async (client) => (await client.xrange(feedKey, entryId, entryId)).length > 0,
});
