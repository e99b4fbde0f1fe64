import { projectChatItems, type ChatEvent, type SessionEvent, type SkippedEvents } from '#libs/session';

const MIN_READ_SIZE = 64;
/** A page reads no further once it has read this many stored events. */
const MAX_SCANNED_EVENTS = 2000;

/** At most `limit` events of the chat view. It is empty only at the end of the log, because readers stop there. */
export async function readChatPage(
  readEvents: (afterSeq: number, limit: number) => Promise<SessionEvent[]>,
  afterSeq: number,
  limit: number,
): Promise<(ChatEvent | SkippedEvents)[]> {
  const readSize = Math.max(limit, MIN_READ_SIZE);
  const page: ChatEvent[] = [];
  for (let cursor = afterSeq; ;) {
    const events = await readEvents(cursor, readSize);
    page.push(...projectChatItems(events));
    if (page.length >= limit || events.length < readSize) return page.slice(0, limit);

    const { seq, at } = events.at(-1)!;
    if (seq - afterSeq >= MAX_SCANNED_EVENTS) return page.length > 0 ? page : [{ type: 'events.skipped', seq, at }];
    cursor = seq;
  }
}
