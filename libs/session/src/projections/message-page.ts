// A page of a conversation as a chat shows it: people's messages and the replies, without the steps between them.
import type { EventOf, SessionEvent } from '../events.js';
import type { Attachment } from '../messages/attachment.js';
import type { Message, Route, Sender } from '../messages/message.js';
import { isSilentReply } from '../messages/silent-reply.js';
import { findRewind, getRewoundIds } from '../rewind/rewind.js';
import { getOpenStatus, type SessionState } from '../state.js';
import { applyMessageEvents, createQueuedMessage } from './message-view.js';

export interface PageUserMessage extends Omit<Message, 'reply' | 'duplicate'> {
  role: 'user';
  at: number;
  edited?: true;
  /** The `seq` of the `run.started` that took it. */
  startedSeq?: number;
  /** The `seq` of the `messages.steered` at which it joined a run. */
  steeredSeq?: number;
}

export interface PageReply {
  role: 'assistant';
  seq: number;
  at: number;
  text: string;
  /** Absent on an operator's reply, which may have a `sender` and a `route`. */
  runId?: string;
  sender?: Sender;
  route?: Route;
  attachments?: Attachment[];
  /** Its run was aborted while it streamed. */
  partial?: true;
}

export type PageMessage = PageUserMessage | PageReply;

export interface MessagePage {
  /** Oldest first. */
  messages: PageMessage[];
  /** Present while there may be earlier messages. */
  before?: number;
  /** The page reflects the log up to here. */
  seq: number;
  /** The `seq` of the active run's `run.started`. */
  runSeq?: number;
}

export interface MessagePageQuery {
  before?: number;
  limit: number;
  /** Whether it has the messages of systems too. */
  includesEvents: boolean;
}

type Received = EventOf<'message.received'>;

/** Builds a page from a log that is read backwards. */
export class MessagePageBuilder {
  /** The events from here on have been considered for the page. */
  cursor: number;
  /** Newest first. */
  private readonly items: (Received | PageReply)[] = [];
  private readonly changesById = new Map<string, SessionEvent[]>();
  private readonly takingEventById = new Map<string, EventOf<'run.started' | 'messages.steered'>>();
  private readonly rewoundIds: Set<string>;

  constructor(
    private readonly state: SessionState,
    private readonly query: MessagePageQuery,
  ) {
    this.cursor = Math.min(query.before ?? Infinity, state.seq + 1);
    this.rewoundIds = getRewoundIds(state.rewinds);
    this.skipVoidEvents();
  }

  get isComplete(): boolean {
    return this.cursor <= 1 || this.items.length === this.query.limit;
  }

  /** Takes the events that end just before `cursor`, in the log's order. */
  addEarlierEvents(events: readonly SessionEvent[]): void {
    this.addChanges(events);
    for (const event of events.toReversed()) {
      if (this.isComplete || event.seq >= this.cursor) continue;
      const item = this.findItem(event);
      if (item) this.items.push(item);
      this.cursor = event.seq;
      if (!this.isComplete) this.skipVoidEvents();
    }
  }

  /** Takes any events, for what they tell about the page's messages. */
  addChanges(events: readonly SessionEvent[]): void {
    for (const event of events) {
      if (event.seq > this.state.seq) continue;
      if (event.type === 'run.started' || event.type === 'messages.steered')
        for (const id of event.messageIds) this.takingEventById.set(id, event);
      if (event.type === 'message.edited' || event.type === 'message.transcribed' || event.type === 'message.settled')
        this.changesById.getOrInsert(event.messageId, []).push(event);
    }
  }

  /** The page's messages whose final status is not among the events so far. */
  getUnsettledIds(): string[] {
    const isSettled = (id: string): boolean =>
      !!this.changesById.get(id)?.some(({ type }) => type === 'message.settled');
    return this.items.flatMap((item) => ('role' in item || isSettled(item.messageId) ? [] : item.messageId));
  }

  createPage(): MessagePage {
    const { state, cursor } = this;
    return {
      messages: this.items.toReversed().map((item) => ('role' in item ? item : this.createUserMessage(item))),
      before: cursor > 1 ? cursor : undefined,
      seq: state.seq,
      runSeq: state.run?.isRewound ? undefined : state.run?.startSeq,
    };
  }

  private skipVoidEvents(): void {
    const rewind = findRewind(this.state.rewinds, this.cursor - 1);
    if (rewind) this.cursor = rewind.fromSeq + 1;
  }

  private findItem(event: SessionEvent): Received | PageReply | undefined {
    const { seq, at } = event;
    switch (event.type) {
      case 'message.received':
        return event.scheduledAt ? undefined : this.filterMessage(event);
      case 'message.due':
        return this.filterMessage({ ...event.message, type: 'message.received', messageId: event.message.id, seq, at });
      case 'assistant.message': {
        const { runId, attachments, toolCalls } = event;
        const text = isSilentReply(event.text) ? '' : event.text;
        const isReply = toolCalls.length === 0 && (text.trim() !== '' || attachments);
        return isReply ? { role: 'assistant', seq, at, text, runId, attachments } : undefined;
      }
      case 'run.ended': {
        const { runId, partialText: text } = event;
        return text ? { role: 'assistant', seq, at, text, runId, partial: true } : undefined;
      }
      case 'operator.replied': {
        const { text, sender, route } = event;
        const isVoid = this.state.rewinds?.some(({ fromSeq }) => fromSeq === seq);
        return isVoid ? undefined : { role: 'assistant', seq, at, text, sender, route };
      }
      default:
        return undefined;
    }
  }

  private filterMessage(message: Received): Received | undefined {
    return this.rewoundIds.has(message.messageId) || (message.kind && !this.query.includesEvents) ? undefined : message;
  }

  private createUserMessage(received: Received): PageUserMessage {
    const { messageId: id, at } = received;
    const changes = (this.changesById.get(id) ?? []).toSorted((a, b) => a.seq - b.seq);
    const queued = { ...createQueuedMessage(id, received), notice: undefined };
    const { reply: _, ...message } = applyMessageEvents(
      { ...queued, status: getOpenStatus(this.state, id) ?? 'queued' },
      changes,
    );
    const edited = changes.some(({ type }) => type === 'message.edited') || undefined;
    const { type, seq } = this.takingEventById.get(id) ?? {};
    return {
      role: 'user',
      ...message,
      at,
      edited,
      ...(type === 'run.started' ? { startedSeq: seq } : { steeredSeq: seq }),
    };
  }
}
