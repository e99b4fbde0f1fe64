import type { EventOf, SessionEvent } from '#libs/session';

export type Arrival = Pick<
  EventOf<'message.received'>,
  'messageId' | 'seq' | 'text' | 'mode' | 'route' | 'kind' | 'wake' | 'inheritsRoute'
>;

/** The message that enters the queue with `event`. A scheduled message does so when it is due. */
export function getArrival(event: SessionEvent): Arrival | undefined {
  if (event.type === 'message.due') return { ...event.message, messageId: event.message.id, seq: event.seq };
  return event.type === 'message.received' && !event.scheduledAt ? event : undefined;
}

export const getArrivals = (log: SessionEvent[]): Arrival[] => log.flatMap((event) => getArrival(event) ?? []);
