import { isDeepStrictEqual } from 'node:util';
import type { EventOf, SessionEvent } from '#libs/session';
import type { SessionRecord } from '../records.ts';
import { getArrival, type Arrival } from './arrivals.ts';
import type { Violations } from './violation.ts';

/** A session with open messages is reported as `stuck` after this long without progress. */
export const STALL_TIMEOUT_MS = 60_000;
/** The minimum number of worker crashes that may fail a run. */
const MIN_CRASHES_TO_FAIL = 4;

/** Checks that runs consume messages in order and from their own route, fail only with a cause, and do not stall. */
export function* checkRuns({ refusedMessageCount }: SessionRecord, log: SessionEvent[]): Violations {
  const waiting = new Map<string, Arrival>();
  let run: EventOf<'run.started'> | undefined;
  let crashCount = 0;
  let filteredRunCount = 0;

  for (const event of log) {
    const arrival = getArrival(event);
    if (arrival) waiting.set(arrival.messageId, arrival);
    if (event.type === 'message.settled') waiting.delete(event.messageId);
    if (event.type === 'run.started') [run, crashCount] = [event, 0];
    if (event.type === 'run.resumed' && event.cause === 'crash') crashCount++;
    if (event.type === 'run.started' || event.type === 'messages.steered') {
      for (const message of event.messageIds.flatMap((id) => waiting.get(id) ?? [])) {
        waiting.delete(message.messageId);
        const skippedMessage = [...waiting.values()].find(
          (each) => each.seq < message.seq && isSameQueue(each, message),
        );
        if (skippedMessage)
          yield ['out of order', `${message.messageId} was taken ahead of ${skippedMessage.messageId}`];
        if (!canJoinAnyRoute(message) && !isDeepStrictEqual(message.route, run?.route)) {
          yield ['wrong route', `${message.messageId} was taken by a run of another route`];
        }
      }
    }
    if (event.type === 'run.ended' && event.outcome === 'failed') {
      // No transient error and no repairable history may fail a run, and a refused message fails at most one.
      const isFiltered = event.code === 'content-filter' && ++filteredRunCount <= refusedMessageCount;
      const hasCrashed = event.code === 'crash-limit' && crashCount >= MIN_CRASHES_TO_FAIL;
      if (!isFiltered && !hasCrashed) yield ['wrong status', `the run failed at ${event.seq}: ${event.reason}`];
    }
  }

  const stallMs = getLongestStallMs(log);
  if (stallMs > STALL_TIMEOUT_MS) yield ['stuck', `it had work and no worker touched it for ${stallMs} ms`];
}

/** Order is guaranteed only within one mode, route and command: `/steer` and `/compact` bypass the queue. */
const isSameQueue = (a: Arrival, b: Arrival): boolean =>
  a.mode === b.mode &&
  isDeepStrictEqual(a.route, b.route) &&
  a.inheritsRoute === b.inheritsRoute &&
  parseCommand(a) === parseCommand(b);

const canJoinAnyRoute = (message: Arrival): boolean => !!message.inheritsRoute || parseCommand(message) === '/steer';

const parseCommand = ({ text }: Arrival) => /^\/\w+/.exec(text)?.[0];

/** Returns the longest interval in which the session had open messages and no run event. */
export function getLongestStallMs(log: SessionEvent[]): number {
  let [openMessageCount, lastProgressAt, longestMs] = [0, 0, 0];
  for (const event of log) {
    if (openMessageCount > 0) longestMs = Math.max(longestMs, event.at - lastProgressAt);
    if (openMessageCount === 0 || 'runId' in event) lastProgressAt = event.at;
    if (event.type === 'message.received') openMessageCount++;
    if (event.type === 'message.settled') openMessageCount--;
  }
  return longestMs;
}
