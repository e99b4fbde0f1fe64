import type { FinalStatus, SessionEvent } from '#libs/session';
import type { SentMessage, SessionRecord } from '../records.ts';
import { getArrivals, type Arrival } from './arrivals.ts';
import { filterEvents, type Violations } from './violation.ts';

/** Checks that each message's final status has a cause. */
export function* checkStatuses({ sent }: SessionRecord, log: SessionEvent[]): Violations {
  const arrivals = new Map(getArrivals(log).map((arrival) => [arrival.messageId, arrival]));
  for (const { messageId, status, seq } of filterEvents(log, 'message.settled')) {
    if (status === 'cancelled' && sent.some(({ post, withdrawal }) => post.id === messageId && withdrawal)) continue;
    // Only a withdrawal ends a scheduled message before it is due.
    const arrival = arrivals.get(messageId);
    if (!arrival || !hasValidCause(status, arrival, sent, log.slice(arrival.seq, seq)))
      yield ['wrong status', `${messageId} is ${status} for no reason`];
  }
}

function hasValidCause(
  status: FinalStatus,
  { messageId, text, kind, wake }: Arrival,
  sent: SentMessage[],
  interveningEvents: SessionEvent[],
): boolean {
  if (wake === false) return status === 'recorded';
  const newerMessages = getArrivals(interveningEvents);
  const wasSent = (substring: string) => sent.some(({ post }) => post.text.includes(substring));
  const isCommand = /^\/(?!steer )/.test(text);
  const wasInterrupted = newerMessages.some(({ mode }) => mode === 'interrupt');
  const wasStopped = newerMessages.some((message) => message.text === '/stop' || message.text === '/new');
  const wasTaken = interveningEvents.some(
    (event) =>
      (event.type === 'run.started' || event.type === 'messages.steered') && event.messageIds.includes(messageId),
  );
  // Whatever removes a waiting event from the queue keeps it as context.
  if (kind === 'event' && !wasTaken) return status === 'recorded' && (wasInterrupted || wasStopped || wasSent('drop:'));

  switch (status) {
    case 'answered':
      return !isCommand;
    case 'handled':
      return isCommand;
    case 'superseded':
      return wasInterrupted;
    case 'cancelled':
      return wasStopped;
    case 'dropped':
      return wasSent(isCommand ? 'drop:' : 'drop:old');
    case 'summarized':
      return wasSent('drop:summarize');
    case 'failed':
      // `checkRuns` checks the cause of each failed run.
      return wasTaken;
    case 'recorded':
      return false;
  }
}
