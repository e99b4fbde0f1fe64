import { DEFAULT_AGENT, getTenant, getUsageIncrement, getUtcDay } from '#libs/session';
import type { SessionEvent, SessionState } from '#libs/session';
import type { Shard } from '../keys.js';

/** Part of the stored format. */
export type StoredUsageRow = [
  agent: string,
  model: string,
  runCount: number,
  inputTokens: number,
  outputTokens: number,
];

/** What a commit adds to its tenant's usage in its shard. */
export interface UsageUpdate {
  key: string;
  tenantsKey: string;
  tenant: string;
  /** The hash field. */
  day: string;
  rows: StoredUsageRow[];
}

export function getUsageUpdate(shard: Shard, events: SessionEvent[], after: SessionState): UsageUpdate | undefined {
  const increments = events.flatMap((event) => getUsageIncrement(event) ?? []);
  // A background tool's call is not a run of the agent.
  if (increments.length === 0 || after.parent?.toolCall) return undefined;
  const tenant = getTenant(after);
  // An import may hold a lone surrogate, which Lua's JSON parser would reject on every retry of the append.
  const agent = (after.agent ?? DEFAULT_AGENT).toWellFormed();
  return {
    key: shard.usagePrefix + tenant,
    tenantsKey: shard.usageTenantsKey,
    tenant,
    // A commit's events share their timestamp.
    day: String(getUtcDay(events[0]!.at)),
    rows: increments.map(({ model, runCount, inputTokens, outputTokens }) => [
      agent,
      model.toWellFormed(),
      runCount,
      inputTokens,
      outputTokens,
    ]),
  };
}
