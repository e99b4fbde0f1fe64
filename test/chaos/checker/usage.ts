import type { SessionEvent } from '#libs/session';
import { CounterMap, type SessionRecord } from '../records.ts';
import type { Violations } from './violation.ts';

const COUNT_NAMES = ['runCount', 'inputTokens', 'outputTokens'] as const;

/** A row of `GET /v1/usage`. */
export type UsageRow = Record<'day' | 'tenant' | 'agent' | 'model', string> &
  Record<(typeof COUNT_NAMES)[number], number>;

/** The runs and tokens in the logs, under the tenant and agent that the driver asked for. */
export class UsageTotals {
  readonly #expectedCounts = new CounterMap();

  addSession({ tenant, agent }: SessionRecord, log: SessionEvent[]): void {
    for (const event of log) {
      if (event.type !== 'run.ended' && !('usage' in event)) continue;
      // The `usage` of `run.ended` repeats that of the run's other events.
      const counts = event.type === 'run.ended' ? { runCount: 1 } : event.usage;
      const day = new Date(event.at).toISOString().slice(0, 10);
      addRow(this.#expectedCounts, { day, tenant, agent, model: event.model ?? '', ...counts });
    }
  }

  /** Checks that `rows` equal the sum over the logs. */
  *checkRows(rows: UsageRow[]): Violations {
    const reportedCounts = new CounterMap();
    for (const row of rows) addRow(reportedCounts, row);
    for (const name of new Set([...this.#expectedCounts.keys(), ...reportedCounts.keys()])) {
      const [reported, expected] = [reportedCounts.get(name) ?? 0, this.#expectedCounts.get(name) ?? 0];
      if (reported !== expected) yield ['wrong usage', `${name} is ${reported}, and the logs have ${expected}`];
    }
  }
}

function addRow(counts: CounterMap, row: Partial<UsageRow>): void {
  for (const name of COUNT_NAMES)
    counts.increment(`${row.day}/${row.tenant}/${row.agent}/${row.model} ${name}`, row[name] ?? 0);
}
