// The checker imports only event types from steerq, so that it is independent of the implementation.
import type { SessionEvent } from '#libs/session';
import { findInvariantViolations } from '../../support/invariants.ts';
import { computeChecksum, type SessionRecord, type SummaryInputs } from '../records.ts';
import { checkDeliveries } from './deliveries.ts';
import { checkHistory } from './history.ts';
import { checkMessages } from './messages.ts';
import { checkRuns } from './runs.ts';
import { checkScheduledMessages, checkSchedules } from './schedules.ts';
import { checkStatuses } from './statuses.ts';
import { checkTasks } from './tasks.ts';
import { checkTools } from './tools.ts';
import type { Violation, Violations } from './violation.ts';

export { getLongestDeliveryStallMs } from './deliveries.ts';
export { getLongestStallMs, STALL_TIMEOUT_MS } from './runs.ts';
export * from './isolation.ts';
export * from './usage.ts';
export * from './violation.ts';

const VIOLATION_PATTERNS: [RegExp, Violation[0]][] = [
  [/should be number|no notice/, 'lost'],
  [/repeats an id|not waiting|while settled/, 'twice'],
  [/overlaps|not of the active run/, 'overlapping runs'],
  [/never ended|no final status/, 'stuck'],
  [/not approved|without starting/, 'tool misrun'],
];

/** Yields every guarantee violation of an idle session. */
export function* checkSession(record: SessionRecord, log: SessionEvent[], summaries: SummaryInputs): Violations {
  for (const description of findInvariantViolations(log)) {
    yield [VIOLATION_PATTERNS.find(([pattern]) => pattern.test(description))?.[1] ?? 'invalid history', description];
  }
  yield* checkMessages(record, log);
  yield* checkStatuses(record, log);
  yield* checkRuns(record, log);
  yield* checkHistory(record, log, summaries);
  yield* checkDeliveries(record, log);
  yield* checkTools(record, log);
  yield* checkScheduledMessages(record, log);
  yield* checkSchedules(record, log);
  yield* checkTasks(record, log);
  if (record.streamedChecksums && record.streamedChecksums.join() !== log.map(computeChecksum).join()) {
    yield [
      'stream differs',
      `its reader got ${record.streamedChecksums.length} events, which are not the log's ${log.length}`,
    ];
  }
}
