import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Config, getQueueDefaults } from '#libs/config';
import { RedisConnections } from '#libs/redis';
import {
  applyMessageEvents,
  createQueuedMessage,
  createSessionView,
  getOpenStatus,
  getPendingApprovals,
  isFinalStatus,
  STATE_VERSION,
} from '#libs/session';
import type { EventOf, Message, SessionEvent, SessionSnapshot, SessionView, StreamItem } from '#libs/session';
import { EventStoreRepository } from '../event-store.repository.js';
import { EventStore } from '../event-store.service.js';
import { getSessionKeys } from '../keys.js';
import { EMPTY_VERSION, getVersionSeq } from '../stream-entry.js';
import { describeAppend, describeFinalStatus } from '../writes.js';
import { CatchUpSubscription } from './catch-up-subscription.js';
import { FinalStatusWaiter } from './final-status-waiter.js';

export interface MessageVersions {
  original: Message;
  current: Message;
}

/** The read side. Each read is current, and rejects with `StorageUnavailableError` instead of waiting for Redis. */
@Injectable()
export class SessionQueryService {
  /** By session key. It spares the later pages of one log a check each, which may take until Redis's next sync. */
  private readonly durableVersions = new LRUCache<string, string>({ max: 1000 });

  constructor(
    private readonly eventStore: EventStore,
    private readonly repository: EventStoreRepository,
    private readonly redis: RedisConnections,
    private readonly config: Config,
  ) {}

  async getSessionView(key: string): Promise<SessionView | undefined> {
    const state = await this.eventStore.getCurrentState(key);
    return state.seq === 0 ? undefined : createSessionView(key, state, getQueueDefaults(this.config));
  }

  async getSnapshot(key: string): Promise<SessionSnapshot> {
    return {
      version: STATE_VERSION,
      state: await this.eventStore.getCurrentState(key),
      defaults: getQueueDefaults(this.config),
    };
  }

  /** Never served from the cache alone: the key may since have been erased and reused for another agent. */
  async getAgentName(key: string): Promise<string | undefined> {
    return (await this.eventStore.getCurrentState(key)).agent;
  }

  /** A final status is returned only once it is durable, or a failover could give the message a second reply. */
  async getMessage(key: string, id: string): Promise<Message | undefined> {
    const message = (await this.getMessageVersions(key, id))?.current;
    if (!message || !isFinalStatus(message.status)) return message;
    if (await this.redis.durability.isDurable(describeFinalStatus(getSessionKeys(key), id))) return message;
    throw this.redis.createTimeoutError();
  }

  async getMessageVersions(key: string, id: string): Promise<MessageVersions | undefined> {
    const session = this.eventStore.getSession(key);
    const [, events] = await Promise.all([session.refreshStateWithTimeout(), this.getMessageCommits(key, id)]);
    const received = events.find(
      (event): event is EventOf<'message.received'> => event.type === 'message.received' && event.messageId === id,
    );
    if (!received) return undefined;

    const { state } = session;
    const original = createQueuedMessage(id, received);
    const status = getOpenStatus(state, id) ?? (state.seq < original.seq ? 'queued' : 'active');
    const notice = getPendingApprovals(state.run).length > 0 ? original.notice : undefined;
    return { original, current: applyMessageEvents({ ...original, status, notice }, events) };
  }

  /** A message's `message.received`, with its transcript and the text of its last edit. */
  async findReceivedEvent(key: string, id: string): Promise<EventOf<'message.received'> | undefined> {
    const commits = await this.getMessageCommits(key, id);
    const events = commits.filter((event) => 'messageId' in event && event.messageId === id);
    const received = events.find((event) => event.type === 'message.received');
    if (!received) return undefined;
    const { text, body } = events.findLast((event) => event.type === 'message.edited') ?? received;
    const { transcript } = events.find((event) => event.type === 'message.transcribed') ?? received;
    return { ...received, text, body, transcript };
  }

  getMessageCommits(key: string, id: string): Promise<SessionEvent[]> {
    return this.redis.runWithTimeout(() => this.repository.readMessageCommits(getSessionKeys(key), id));
  }

  getAttachment(key: string, id: string): Promise<Buffer | undefined> {
    return this.redis.runWithTimeout(() => this.repository.readAttachment(getSessionKeys(key), id));
  }

  /** Whether a call with this id has ever waited for approval. */
  hasApprovalRequest(key: string, callId: string): Promise<boolean> {
    return this.redis.runWithTimeout(() => this.repository.hasApprovalRequest(getSessionKeys(key), callId));
  }

  getEvents(key: string, afterSeq: number, limit: number): Promise<SessionEvent[]> {
    return this.redis.runWithTimeout(() => this.repository.readEvents(getSessionKeys(key), afterSeq, limit));
  }

  /** Like `getEvents`, but no failover can take an event back or reuse its `seq`. */
  async getDurableEvents(key: string, afterSeq: number, limit: number): Promise<SessionEvent[]> {
    if (!this.redis.durability.isActive) return this.getEvents(key, afterSeq, limit);
    const version = await this.getHeadVersion(key);
    const events = await this.getEvents(key, afterSeq, Math.min(limit, getVersionSeq(version) - afterSeq));
    if (events.length > 0 && this.durableVersions.get(key) !== version) {
      await this.redis.waitUntilDurable(describeAppend(getSessionKeys(key), version));
      this.durableVersions.set(key, version);
    }
    return events;
  }

  /** A cursor past the head belongs to an erased log, so its reader starts again from 0. */
  async resolveCursor(key: string, afterSeq: number): Promise<number> {
    return afterSeq === 0 || afterSeq > getVersionSeq(await this.getHeadVersion(key)) ? 0 : afterSeq;
  }

  waitForFinalStatus(key: string, message: Message): FinalStatusWaiter {
    return new FinalStatusWaiter(this.eventStore, this.redis.durability, key, message, () =>
      this.getMessage(key, message.id),
    );
  }

  /** Yields batches of events and deltas until `signal` aborts. It reads no further ahead than its consumer. */
  streamEvents(key: string, afterSeq: number, signal: AbortSignal): AsyncGenerator<StreamItem[]> {
    const subscription = new CatchUpSubscription(afterSeq, {
      readEvents: (seq, limit) => this.getEvents(key, seq, limit),
      resolveCursor: (seq) => this.resolveCursor(key, seq),
      isDurable: ({ keys, version }) => this.repository.isDurable(keys, version),
    });
    return subscription.streamItems(this.eventStore, key, signal);
  }

  private async getHeadVersion(key: string): Promise<string> {
    const version = await this.redis.runWithTimeout(() => this.redis.commands.hget(getSessionKeys(key).meta, 'head'));
    return version ?? EMPTY_VERSION;
  }
}
