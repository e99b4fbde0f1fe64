import { Injectable } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';
import {
  assertRewindable,
  findRewind,
  MessagePageBuilder,
  RewindPlanner,
  type Author,
  type EventOf,
  type MessagePage,
  type MessagePageQuery,
  type RewindPlan,
} from '#libs/session';
import { EventStore } from '../event-store.service.js';
import { describeAppend } from '../writes.js';
import { SessionQueryService } from './session-query.service.js';

const EVENTS_PER_MESSAGE = 6;
const MAX_READ_SIZE = 1000;
/** A page reads no further once it has read this many events, and so may be short. */
const MAX_SCANNED_EVENTS = 20_000;
/** The events after a page, which usually tell where its last messages joined a run. */
const LOOKAHEAD_SIZE = 128;

/** Reads a range of a conversation, at a cost that depends on the range and not on the session. */
@Injectable()
export class ConversationQueryService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly redis: RedisConnections,
  ) {}

  async getMessagePage(key: string, query: MessagePageQuery): Promise<MessagePage> {
    const session = this.eventStore.getSession(key);
    await session.refreshStateWithTimeout();
    const { state, version, keys } = session;
    const builder = new MessagePageBuilder(state, query);
    const endSeq = builder.cursor - 1;

    let readSize = query.limit * EVENTS_PER_MESSAGE;
    for (let scannedCount = 0; !builder.isComplete && scannedCount < MAX_SCANNED_EVENTS; readSize *= 2) {
      const count = Math.min(readSize, MAX_READ_SIZE, builder.cursor - 1);
      builder.addEarlierEvents(await this.queries.getEvents(key, builder.cursor - 1 - count, count));
      scannedCount += count;
    }
    if (endSeq < state.seq && builder.getUnsettledIds().length > 0)
      builder.addChanges(await this.queries.getEvents(key, endSeq, LOOKAHEAD_SIZE));
    const commits = await Promise.all(builder.getUnsettledIds().map((id) => this.queries.getMessageCommits(key, id)));
    builder.addChanges(commits.flat());

    if (state.seq > 0) await this.redis.waitUntilDurable(describeAppend(keys, version));
    return builder.createPage();
  }

  /** Throws if `target` cannot be rewound. */
  async planRewind(key: string, target: EventOf<'message.received'>, requester: Author): Promise<RewindPlan> {
    const state = await this.eventStore.getCurrentState(key);
    assertRewindable(state, target);

    const planner = new RewindPlanner(state, target, requester);
    for (let afterSeq = target.seq; afterSeq < state.seq;) {
      const count = Math.min(MAX_READ_SIZE, state.seq - afterSeq);
      for (const event of await this.queries.getEvents(key, afterSeq, count)) planner.applyEvent(event);
      afterSeq = findRewind(state.rewinds, afterSeq + count)?.toSeq ?? afterSeq + count;
    }
    const earlierMessages = await Promise.all(
      planner.getEarlierIds().map((id) => this.queries.findReceivedEvent(key, id)),
    );
    return planner.createPlan(earlierMessages.filter((message) => message !== undefined));
  }
}
