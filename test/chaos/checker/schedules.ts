import type { SessionEvent } from '#libs/session';
import { CRON_PERIOD_MS, type SessionRecord } from '../records.ts';
import { getArrivals } from './arrivals.ts';
import { filterEvents, type Violations } from './violation.ts';

/** Longer than any outage of Redis and a take-over together. */
const MAX_OCCURRENCE_DELAY_MS = 30_000;

/** Checks that a message with `scheduledAt` enters the queue at most once, and not before its time. */
export function* checkScheduledMessages({ sent }: SessionRecord, log: SessionEvent[]): Violations {
  const arrivalsById = Map.groupBy(getArrivals(log), ({ messageId }) => messageId);
  for (const { id, scheduledAt } of sent.map(({ post }) => post)) {
    if (!scheduledAt) continue;
    const times = (arrivalsById.get(id) ?? []).map(({ seq }) => log[seq - 1]!.at);
    if (times.length > 1) yield ['twice', `${id} was due ${times.length} times`];
    if (times.some((at) => at < scheduledAt))
      yield ['early', `${id} was due at ${times.join()}, before ${scheduledAt}`];
  }
}

/** Checks that each occurrence of the session's cron schedule fires once, on time, and queues one event. */
export function* checkSchedules({ hasSchedule }: SessionRecord, log: SessionEvent[]): Violations {
  if (hasSchedule && filterEvents(log, 'schedule.saved').length === 0) yield ['lost', 'the schedule is not in the log'];
  /** `Infinity` while there is no schedule. */
  let expectedDueAt = Infinity;
  /** The event of an earlier occurrence, while it waits. */
  let waitingId: string | undefined;

  for (const [index, event] of log.entries()) {
    const { seq, at } = event;
    if (at > expectedDueAt + MAX_OCCURRENCE_DELAY_MS) yield ['stuck', `${expectedDueAt} had not fired by ${seq}`];
    // A repeated PUT keeps the next time.
    if (event.type === 'schedule.saved' && expectedDueAt === Infinity) expectedDueAt = event.schedule.nextAt;
    if (event.type === 'schedule.deleted') expectedDueAt = Infinity;
    if (event.type === 'schedule.fired') {
      if (event.dueAt < expectedDueAt) yield ['twice', `${seq} fires ${event.dueAt}, which was no longer due`];
      if (event.dueAt > expectedDueAt) yield ['lost', `${seq} skips the occurrence at ${expectedDueAt}`];
      if (at < event.dueAt) yield ['early', `${seq} fires ${event.dueAt} at ${at}`];
      if (!waitingId && !isOccurrenceMessage(log[index + 1])) yield ['lost', `${seq} fires, and queues no event`];
      // Occurrences that were missed become one.
      expectedDueAt = (Math.floor(Math.max(at, event.dueAt) / CRON_PERIOD_MS) + 1) * CRON_PERIOD_MS;
    }
    if (event.type === 'message.received' && event.scheduleId) {
      if (waitingId || log[index - 1]?.type !== 'schedule.fired') yield ['twice', `${seq} is a surplus occurrence`];
      waitingId = event.messageId;
    } else if (waitingId && leavesQueue(event, waitingId)) {
      waitingId = undefined;
    }
  }
}

const isOccurrenceMessage = (event?: SessionEvent): boolean => event?.type === 'message.received' && !!event.scheduleId;

function leavesQueue(event: SessionEvent, messageId: string): boolean {
  if (event.type === 'message.settled') return event.messageId === messageId;
  return (event.type === 'run.started' || event.type === 'messages.steered') && event.messageIds.includes(messageId);
}
