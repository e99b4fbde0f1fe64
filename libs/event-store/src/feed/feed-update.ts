import { DEFAULT_AGENT, getTenant, type SessionEvent, type SessionState } from '#libs/session';
import { getSessionDigest, type SessionKeys } from '../keys.js';

/** A commit's session, as of that commit. */
export interface FeedSource {
  sessionKey: string;
  tenant: string;
  agent: string;
}

/** What appendEvents.lua needs to copy a commit to the feed. */
export interface FeedUpdate {
  key: string;
  eventsKey: string;
  sessionDigest: string;
  tenant: string;
  eventCount: number;
  /** The serialized `FeedSource`. */
  serializedSource: string;
  /** The append creates a feed that is missing. Otherwise it writes only to one that exists. */
  isConfigured: boolean;
}

export function createFeedUpdate(
  { session, shard }: SessionKeys,
  events: readonly SessionEvent[],
  after: SessionState,
  isConfigured: boolean,
): FeedUpdate {
  const source: FeedSource = { sessionKey: session, tenant: getTenant(after), agent: after.agent ?? DEFAULT_AGENT };
  const sessionDigest = getSessionDigest(session);
  return {
    key: shard.feedKey,
    eventsKey: shard.feedEventsPrefix + sessionDigest,
    sessionDigest,
    tenant: source.tenant,
    eventCount: events.length,
    serializedSource: JSON.stringify(source),
    isConfigured,
  };
}
