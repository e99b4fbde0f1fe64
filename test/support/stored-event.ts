import { getSessionKeys } from '#libs/event-store';
import { findKeysContaining } from './redis-dump.ts';
import type { RedisServer } from './redis-server.ts';
import { waitUntil } from './wait-until.ts';

/** Reads the primary itself, because the API returns no event before it is durable. */
export async function waitForStoredEvent(primary: RedisServer, sessionKey: string, type: string): Promise<void> {
  const { log } = getSessionKeys(sessionKey);
  await waitUntil(async () => (await findKeysContaining(primary.url, type)).includes(log));
}
