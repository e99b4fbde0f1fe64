import type { SessionEvent } from '../events.js';

export interface UsageCounts {
  runCount: number;
  inputTokens: number;
  outputTokens: number;
}

export interface UsageRow extends UsageCounts {
  /** A UTC day, as YYYY-MM-DD. */
  day: string;
  tenant: string;
  agent: string;
  /** Empty for a run in which no model answered, and for a custom loop. */
  model: string;
}

export interface UsagePage {
  rows: UsageRow[];
  /** Present if there may be rows of further tenants. */
  cursor?: string;
}

/** What an event adds to the usage report. The `usage` of `run.ended` repeats that of its run's other events. */
export function getUsageIncrement(event: SessionEvent): (UsageCounts & Pick<UsageRow, 'model'>) | undefined {
  if (event.type === 'run.ended') return { model: event.model ?? '', runCount: 1, inputTokens: 0, outputTokens: 0 };
  if (!('usage' in event) || !event.usage) return undefined;
  const { inputTokens, outputTokens } = event.usage;
  return { model: event.model ?? '', runCount: 0, inputTokens, outputTokens };
}
