import type { SessionEvent } from '#libs/session';
import type { SessionRecord } from '../records.ts';
import { filterEvents, type Violations } from './violation.ts';

/** Shorter than the mean time between two faults of the `channels` role, which may end a stall by chance. */
const DELIVERY_STALL_TIMEOUT_MS = 30_000;

/** Checks that the webhook got each queued delivery in time, in order, under one id however often, and no other. */
export function* checkDeliveries({ deliveries }: SessionRecord, log: SessionEvent[]): Violations {
  const queuedEvents = filterEvents(log, 'delivery.queued');
  for (const { seq, text } of queuedEvents) {
    const requests = deliveries.filter((delivery) => delivery.seq === seq);
    if (requests.length === 0 || requests.some((request) => request.text !== text))
      yield ['lost', `delivery ${seq} did not arrive as it was queued`];
    if (new Set(requests.map(({ id }) => id)).size > 1) yield ['twice', `delivery ${seq} arrived under several ids`];
  }
  const firstArrivals = [...new Set(deliveries.map(({ seq }) => seq))];
  if (firstArrivals.length > queuedEvents.length) yield ['twice', 'a delivery arrived that the log does not have'];
  if (firstArrivals.some((seq, index) => seq < (firstArrivals[index - 1] ?? 0)))
    yield ['out of order', `deliveries arrived as ${firstArrivals.join()}`];
  const stallMs = getLongestDeliveryStallMs(log);
  if (stallMs > DELIVERY_STALL_TIMEOUT_MS) yield ['stuck', `no pending delivery was completed for ${stallMs} ms`];

  for (const { seq, text, runId, toolCalls } of filterEvents(log, 'assistant.message')) {
    const { route } = filterEvents(log, 'run.started').find((event) => event.runId === runId)!;
    const isQueued = queuedEvents.some((event) => event.kind === 'reply' && event.text === text);
    if (route?.channel === 'webhook' && toolCalls.length === 0 && !isQueued)
      yield ['lost', `the reply at ${seq} was not queued for delivery`];
  }
}

/** Returns the longest interval in which the session had pending deliveries and completed none. */
export function getLongestDeliveryStallMs(log: SessionEvent[]): number {
  let [pendingCount, lastProgressAt, longestMs] = [0, 0, 0];
  for (const { type, at } of log) {
    if (pendingCount > 0) longestMs = Math.max(longestMs, at - lastProgressAt);
    if (pendingCount === 0 || type === 'delivery.completed') lastProgressAt = at;
    if (type === 'delivery.queued') pendingCount++;
    if (type === 'delivery.completed') pendingCount--;
  }
  return longestMs;
}
