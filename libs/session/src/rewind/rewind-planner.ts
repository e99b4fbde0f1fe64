import type { EventOf, SessionEvent } from '../events.js';
import { isSameAuthor, type Author, type FinalStatus } from '../messages/message.js';
import type { SessionState } from '../state.js';
import { createRewindError, findRewind, getRewoundIds } from './rewind.js';

type Received = EventOf<'message.received'>;

/** The statuses that a run's end or reply gives to the messages that it has taken. */
const RUN_STATUSES: readonly FinalStatus[] = ['answered', 'failed', 'cancelled', 'superseded'];

/** What only the log tells about a rewind. */
export interface RewindPlan {
  messageId: string;
  messageSeq: number;
  /** The event at which that message or a later one entered the history. Absent if none has. */
  fromSeq?: number;
  /** The replaced messages that arrived before `fromSeq`. */
  messageIds: string[];
  /** The history that remains ends with a request whose reply is replaced. */
  leavesOpenRequest: boolean;
  /** The replaced results of tasks whose calls stay in the history. */
  taskResults: Received[];
  /** It replaces another sender's message, a reply to one, or an operator's reply. */
  replacesOtherAuthors: boolean;
  /** The log was read up to here. */
  checkedSeq: number;
  /** The operator or a key asks for it, and not a sender, so no role applies. */
  isUnrestricted?: boolean;
}

/** Finds what a rewind replaces, from the events that follow its message. */
export class RewindPlanner {
  /** People's messages from the rewound one on. */
  private readonly laterIds = new Set<string>();
  private readonly laterEvents = new Map<string, Received | undefined>();
  /** Messages that arrived before the rewound one, and entered the history after `fromSeq`. */
  private readonly earlierIds = new Set<string>();
  /** Messages that stay in the history, and were still unanswered at `fromSeq`. */
  private readonly reopenedIds = new Set<string>();
  private readonly replacedTaskIds = new Set<string>();
  private readonly rewoundIds: Set<string>;
  private readonly messageIds: string[] = [];
  private fromSeq?: number;
  private hasSupersededMessage = false;
  private replacesOtherAuthors = false;

  constructor(
    private readonly state: SessionState,
    private readonly target: Received,
    private readonly requester: Author,
  ) {
    this.rewoundIds = getRewoundIds(state.rewinds);
    this.addLaterMessage(target.messageId, target);
  }

  /** Takes the events after the message, in order. */
  applyEvent(event: SessionEvent): void {
    if (findRewind(this.state.rewinds, event.seq)) return;
    switch (event.type) {
      case 'message.received':
        if (event.kind) this.laterEvents.set(event.messageId, event);
        // A command is replaced too, but is not part of the conversation.
        else if (!event.scheduledAt) this.addLaterMessage(event.messageId, event.mode ? event : this.requester);
        break;
      case 'message.due':
        if (event.message.kind) this.laterEvents.set(event.message.id, undefined);
        else this.addLaterMessage(event.message.id, event.message);
        break;
      case 'message.settled':
        return this.addSettledMessage(event);
      case 'run.started':
      case 'messages.steered':
        if (!('task' in event && event.task)) this.addTakenMessages(event, event.contextIds);
        break;
      case 'operator.replied':
        this.addTakenMessages(event);
        if (this.fromSeq !== undefined) this.replacesOtherAuthors = true;
        break;
      case 'task.started':
        if (this.fromSeq !== undefined) this.replacedTaskIds.add(event.taskId);
    }
  }

  /** The messages that the plan concerns, and whose arrival precedes the events so far. */
  getEarlierIds(): string[] {
    return [...this.earlierIds.union(this.reopenedIds)];
  }

  /** `earlierMessages` are those of `getEarlierIds`. */
  createPlan(earlierMessages: readonly Received[]): RewindPlan {
    const { fromSeq, target, state, earlierIds } = this;
    for (const message of earlierMessages) if (!message.kind) this.addAuthor(message);
    const replacedEvents = [
      ...earlierMessages.filter(({ messageId }) => earlierIds.has(messageId)),
      ...this.laterEvents.values(),
    ];
    const taskResults = replacedEvents.filter(
      (event): event is Received => fromSeq !== undefined && !!event?.taskId && !this.replacedTaskIds.has(event.taskId),
    );
    const isReopened = ({ id }: { id: string }): boolean => !this.isReplaced(id);
    return {
      messageId: target.messageId,
      messageSeq: target.seq,
      fromSeq,
      messageIds: [...new Set([...this.messageIds, ...earlierIds, ...taskResults.map(({ messageId }) => messageId)])],
      leavesOpenRequest: this.reopenedIds.size > 0 || !!state.run?.unanswered.some(isReopened),
      taskResults,
      replacesOtherAuthors: this.replacesOtherAuthors,
      checkedSeq: state.seq,
    };
  }

  private isReplaced(id: string): boolean {
    return [this.laterIds, this.laterEvents, this.earlierIds, this.rewoundIds].some((ids) => ids.has(id));
  }

  private addAuthor(author: Author): void {
    if (!isSameAuthor(author, this.requester)) this.replacesOtherAuthors = true;
  }

  private addLaterMessage(id: string, author: Author): void {
    if (this.rewoundIds.has(id)) return;
    this.laterIds.add(id);
    if (this.fromSeq === undefined) this.messageIds.push(id);
    this.addAuthor(author);
  }

  private addSettledMessage({ messageId, status }: EventOf<'message.settled'>): void {
    if (status === 'summarized' && messageId === this.target.messageId)
      throw createRewindError('a full queue has merged it into a summary');
    if (status === 'superseded' && this.laterIds.has(messageId)) this.hasSupersededMessage = true;
    if (this.fromSeq !== undefined && RUN_STATUSES.includes(status) && !this.isReplaced(messageId))
      this.reopenedIds.add(messageId);
  }

  private addTakenMessages(
    { type, seq, messageIds }: EventOf<'run.started' | 'messages.steered' | 'operator.replied'>,
    contextIds: string[] = [],
  ): void {
    const ids = [...messageIds, ...contextIds];
    if (this.fromSeq !== undefined) {
      for (const id of ids) if (!this.isReplaced(id)) this.earlierIds.add(id);
      return;
    }
    // These stay in the history.
    for (const id of ids) this.laterEvents.delete(id);
    // A superseded message enters the history with the next run, which does not list it.
    const takesSuperseded = this.hasSupersededMessage && type !== 'messages.steered';
    if (takesSuperseded || ids.some((id) => this.laterIds.has(id))) this.fromSeq = seq;
  }
}
