import type { Config } from '#libs/config';
import { createSentinelClients } from '../create-client.js';
import type { RedisUrl } from '../redis-url.js';

/** The fields of `SENTINEL MASTER` that are read here. */
type SentinelView = Record<'runid' | 'flags' | 'config-epoch', string>;

/**
 * Whether the sentinels keep the server with `runId` as their primary. A primary that they are replacing accepts
 * writes for several more seconds, and cannot tell by itself that those will be discarded.
 */
export async function isCurrentPrimary(url: RedisUrl, config: Config, runId: string): Promise<boolean> {
  const views = await getSentinelViews(url, config);
  const latestEpoch = Math.max(...views.map((view) => Number(view['config-epoch'])));
  const currentViews = views.filter((view) => Number(view['config-epoch']) === latestEpoch);
  // Until a failover ends, its sentinel still describes the old primary. `runid` is empty if it never reached that one.
  if (currentViews.some((view) => isFailingOver(view) && [runId, ''].includes(view.runid))) return false;

  // Any half of the sentinels overlaps the majority that elects a failover's leader.
  return currentViews.filter((view) => view.runid === runId || isFailingOver(view)).length >= url.addresses.length / 2;
}

const isFailingOver = ({ flags }: SentinelView): boolean => flags.includes('failover_in_progress');

/** Omits the sentinels that do not respond. */
async function getSentinelViews(url: RedisUrl, config: Config): Promise<SentinelView[]> {
  const results = await Promise.allSettled(
    createSentinelClients(url, config).map(async (sentinel) => {
      const fields = (await sentinel
        .call('SENTINEL', 'MASTER', url.name!)
        .finally(() => sentinel.disconnect())) as string[];
      return Object.fromEntries(fields.flatMap((name, index) => (index % 2 === 0 ? [[name, fields[index + 1]]] : [])));
    }),
  );
  return results.flatMap((result) => (result.status === 'fulfilled' ? (result.value as SentinelView) : []));
}
