import { Injectable } from '@nestjs/common';
import { logger } from '#libs/common/logger';
import { EventStore } from '#libs/event-store';
import type { SessionEvent } from '#libs/session';

/** The fields of an event that never contain message text. */
const LOGGED_FIELDS = new Set(
  'seq messageId messageIds runId deliverySeq owner mode status outcome cause decision trace'.split(' '),
);

const getLoggedFields = (event: SessionEvent): Record<string, unknown> =>
  Object.fromEntries(Object.entries(event).filter(([name]) => LOGGED_FIELDS.has(name)));

/** Logs the events that this process commits: take-overs always, and every event at the level `debug`. */
@Injectable()
export class EventLogger {
  constructor(eventStore: EventStore) {
    const isDebugEnabled = logger.isLevelEnabled('debug');
    eventStore.onCommit(({ key: session }, { before, events }) => {
      for (const event of events) {
        if (isDebugEnabled) logger.debug({ session, ...getLoggedFields(event) }, event.type);
        if (event.type === 'run.resumed' && event.cause === 'crash')
          logger.warn({ session, runId: event.runId, from: before.run?.owner }, 'Took over a run from a lost worker');
      }
    });
  }
}
