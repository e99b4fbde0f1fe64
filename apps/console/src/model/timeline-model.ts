import {
  appendDelta,
  appendTranscript,
  describeEvent,
  type Delta,
  type EventOf,
  type SessionEvent,
  type SessionState,
  type ToolCall,
} from '#libs/session';
import type {
  ApprovalItem,
  BoundaryItem,
  DeliveryItem,
  TimelineItem,
  MessageItem,
  ModelCallItem,
  OperatorReplyItem,
  Point,
  RunItem,
  ScheduleItem,
  Span,
  TaskItem,
  ToolCallItem,
} from './timeline-items.js';
import { ModelCallTracker } from './model-call-tracker.js';
import { RowAllocator } from './row-allocator.js';
import { TimeScale } from './time-scale.js';

/**
 * The view model of a contiguous part of a session's log. `applyEvent` updates it in place, and ignores a change to an
 * item that began before that part.
 */
export class TimelineModel {
  /** In order of their start. */
  readonly items: TimelineItem[] = [];
  readonly messages = new Map<string, MessageItem>();
  /** The ids of the operators' replies. */
  readonly replyIds = new Set<string | undefined>();
  /** The text of the latest model call, as one delta. */
  streamedText?: Delta;
  readonly timeScale = new TimeScale();
  readonly messageRows = new RowAllocator(5, 520);
  readonly toolRows = new RowAllocator(3);
  readonly taskRows = new RowAllocator(3);
  readonly deliveryRows = new RowAllocator(2);

  #currentPoint: Point = { at: 0, x: 0 };
  #runCount: number;
  #currentRun?: RunItem;
  /** The current run's latest model call. */
  #modelCall?: ModelCallItem;
  #lastBoundary?: BoundaryItem;
  #lastReply?: OperatorReplyItem;
  #requestedCalls: ToolCall[] = [];
  readonly #modelCallTracker = new ModelCallTracker();
  readonly #openItems = new Set<TimelineItem>();
  readonly #tools = new Map<string, ToolCallItem>();
  readonly #approvals = new Map<number, ApprovalItem>();
  readonly #tasks = new Map<string, TaskItem>();
  readonly #deliveries = new Map<number, DeliveryItem>();
  readonly #schedules: Map<string, ScheduleItem['schedule']>;

  /** `earlierRunCount` runs started before the first event. `schedules` may have been saved before it. */
  constructor(earlierRunCount = 0, schedules: SessionState['schedules'] = []) {
    this.#runCount = earlierRunCount;
    this.#schedules = new Map(schedules.map((schedule) => [schedule.id, schedule]));
  }

  /** Whether any item but a scheduled message is in progress. */
  get isBusy(): boolean {
    return this.#openItems.size > 0;
  }

  /** The point up to which items in progress are drawn. */
  getEndPoint(now: number): Point {
    return this.isBusy ? this.timeScale.getPoint(now, true) : this.#currentPoint;
  }

  applyDelta(delta: Delta): void {
    const modelCall = this.#modelCall;
    if (!modelCall || modelCall.to) return;
    // Only a retry starts with an empty delta.
    modelCall.isRetry ||= delta.text === '';
    // A new event stream repeats the text from offset 0.
    this.streamedText = appendDelta(delta.offset > 0 ? this.streamedText : undefined, delta);
    modelCall.partialText = this.streamedText.text;
  }

  applyEvent(event: SessionEvent): void {
    this.#currentPoint = this.timeScale.addEvent(event, this.isBusy);
    this.#updateItems(event);
    // A task has its own bar.
    const text = !event.type.startsWith('task.') && describeEvent(event).notice;
    if (text) this.#addItem({ kind: 'note', text, ...this.#createInstant(event) });
    this.#updateModelCall(event);
  }

  #updateItems(event: SessionEvent): void {
    switch (event.type) {
      case 'message.received':
        return this.#addMessage(event);
      case 'message.due':
        return this.#updateItem(this.messages.get(event.message.id), event, { status: 'queued', queuedAt: event.at });
      case 'message.edited':
        return this.#updateItem(this.messages.get(event.messageId), event, { text: event.text, isEdited: true });
      case 'message.transcribed': {
        const message = this.messages.get(event.messageId);
        return this.#updateItem(message, event, { text: appendTranscript(message?.text ?? '', event.transcript) });
      }
      case 'message.settled':
        return this.#endItem(this.messages.get(event.messageId), event, { status: event.status, settled: event });
      case 'run.started':
        this.#currentRun = this.#addItem({
          kind: 'run',
          number: ++this.#runCount,
          started: event,
          ...this.#createSpan(event),
        });
        this.#lastBoundary = this.#modelCall = undefined;
        return this.#recordTakenMessages(event);
      case 'messages.steered':
        this.#updateItem(this.#lastBoundary, event, {
          steeredCount: (this.#lastBoundary?.steeredCount ?? 0) + event.messageIds.length,
        });
        return this.#recordTakenMessages(event);
      case 'turn.ended':
        this.#lastBoundary = this.#addItem({ kind: 'boundary', steeredCount: 0, ...this.#createInstant(event) });
        return;
      case 'run.ended':
        if (event.partialText) this.#updateItem(this.#modelCall, event, { partialText: event.partialText });
        return this.#endItem(this.#currentRun, event, { ended: event });
      case 'assistant.message':
        return void (this.#requestedCalls = event.toolCalls);
      case 'session.linked':
        return void (this.#requestedCalls = event.parent.toolCall ? [event.parent.toolCall.call] : []);
      case 'tool.started':
        return this.#updateItem(this.#getOrAddToolCall(event), event, {});
      case 'tool.returned':
      case 'tool.finished':
        return this.#endToolCall(event);
      case 'approval.requested': {
        const approval = this.#addItem({ kind: 'approval', requested: event, ...this.#createSpan(event) });
        this.toolRows.assignRow(approval);
        return void this.#approvals.set(event.seq, approval);
      }
      case 'approval.decided':
        return this.#endItem(this.#approvals.get(event.request), event, { decided: event });
      case 'task.started': {
        const task = this.#addItem({ kind: 'task', started: event, ...this.#createSpan(event) });
        this.taskRows.assignRow(task);
        return void this.#tasks.set(event.taskId, task);
      }
      case 'task.running':
      case 'task.steered':
        return this.#updateItem(this.#tasks.get(event.taskId), event, {});
      case 'task.progressed':
        return this.#updateItem(this.#tasks.get(event.taskId), event, { progress: event.text });
      case 'task.ended':
        return this.#endItem(this.#tasks.get(event.taskId), event, { ended: event });
      case 'schedule.saved':
        this.#schedules.set(event.schedule.id, event.schedule);
        return this.#addScheduleItem(event, event.schedule.id, 'saved');
      case 'schedule.fired':
        return this.#addScheduleItem(event, event.scheduleId, 'fired');
      case 'schedule.deleted':
        return this.#addScheduleItem(event, event.scheduleId, 'deleted');
      case 'operator.replied':
        this.#lastReply = this.#addItem({ kind: 'reply', reply: event, ...this.#createInstant(event) });
        return void this.replyIds.add(event.replyId);
      case 'history.rewound':
        return this.#markRewoundItems(event);
      case 'delivery.queued':
        return this.#addDelivery(event);
      case 'delivery.delayed':
        return this.#updateItem(this.#deliveries.get(event.deliverySeq), event, { reason: event.reason });
      case 'delivery.completed':
        return this.#endItem(this.#deliveries.get(event.deliverySeq), event, {
          status: 'delivered',
          reason: undefined,
        });
      case 'delivery.failed':
        return this.#endItem(this.#deliveries.get(event.deliverySeq), event, {
          status: 'failed',
          reason: event.reason,
        });
      case 'delivery.retried': {
        const changes = { status: 'pending', reason: undefined, to: undefined } as const;
        return this.#updateItem(this.#deliveries.get(event.deliverySeq), event, changes);
      }
      default:
    }
  }

  #addMessage(received: EventOf<'message.received'>): void {
    const status = received.scheduledAt ? 'scheduled' : 'queued';
    const fields = { received, text: received.text, status, queuedAt: received.at, nextMessageX: Infinity } as const;
    const message = this.#addItem({ kind: 'message', ...fields, ...this.#createSpan(received) });
    this.messages.set(received.messageId, message);
    if (received.retryOf) this.#updateItem(this.messages.get(received.retryOf), received, { isRetried: true });
    const previousItem = this.messageRows.assignRow(message);
    if (previousItem?.kind === 'message') previousItem.nextMessageX = message.from.x;
  }

  #addScheduleItem(event: SessionEvent, scheduleId: string, action: ScheduleItem['action']): void {
    const schedule = this.#schedules.get(scheduleId);
    if (!schedule) return;
    this.#addItem({ kind: 'schedule', action, schedule, ...this.#createInstant(event) });
    if (event.type === 'schedule.fired' && event.nextAt)
      this.#schedules.set(scheduleId, { ...schedule, nextAt: event.nextAt });
  }

  #recordTakenMessages(event: EventOf<'run.started' | 'messages.steered'>): void {
    const taken = { runNumber: this.#runCount, isSteered: event.type === 'messages.steered' };
    for (const id of event.messageIds) this.#endItem(this.messages.get(id), event, { status: 'active', taken });
  }

  #endToolCall(event: EventOf<'tool.returned' | 'tool.finished'>): void {
    this.#endItem(this.#getOrAddToolCall(event), event, { result: event.result });
    // A later turn may use the id again.
    if (event.type === 'tool.finished') this.#tools.delete(event.callId);
  }

  /** A call that is repeated after a crash keeps its item. */
  #getOrAddToolCall(event: EventOf<'tool.started' | 'tool.returned' | 'tool.finished'>): ToolCallItem {
    const { callId, name } = event;
    const existingItem = this.#tools.get(callId);
    if (existingItem) return existingItem;
    const call = this.#requestedCalls.find(({ id }) => id === callId);
    const tool = this.#addItem<ToolCallItem>({
      kind: 'tool',
      name,
      arguments: call?.arguments,
      ...this.#createSpan(event, []),
    });
    this.toolRows.assignRow(tool);
    this.#tools.set(callId, tool);
    return tool;
  }

  #addDelivery(queued: EventOf<'delivery.queued'>): void {
    const delivery = this.#addItem<DeliveryItem>({
      kind: 'delivery',
      queued,
      status: 'pending',
      ...this.#createSpan(queued),
    });
    this.deliveryRows.assignRow(delivery);
    this.#deliveries.set(queued.seq, delivery);
    const isReply = queued.kind === 'reply';
    for (const id of queued.messageIds)
      this.#updateItem(
        this.messages.get(id),
        queued,
        isReply ? { replyDelivery: delivery } : { noticeDelivery: delivery },
      );
    if (isReply && !queued.runId) this.#updateItem(this.#lastReply, queued, { delivery });
  }

  #markRewoundItems(rewind: EventOf<'history.rewound'>): void {
    for (const item of this.items) if (isReplacedByRewind(item, rewind)) item.isRewound = true;
  }

  #updateModelCall(event: SessionEvent): void {
    const isCalling = this.#modelCallTracker.applyEvent(event);
    const modelCall = this.#modelCall;
    if (modelCall && !modelCall.to && (!isCalling || event.type === 'run.resumed')) {
      const response = event.type === 'assistant.message' ? event : undefined;
      const partialText = event.type === 'run.aborting' ? modelCall.partialText : undefined;
      this.#endItem(modelCall, event, { response, partialText });
      // The run ended at its boundary, so there was no call.
      if (!response && event.at === modelCall.from.at) this.items.splice(this.items.lastIndexOf(modelCall), 1);
    }
    if (isCalling && (!modelCall || modelCall.to)) {
      const isRetry = event.type === 'run.resumed' && event.cause === 'delay';
      this.#modelCall = this.#addItem({ kind: 'model', isRetry, ...this.#createSpan(event, []) });
      this.streamedText = undefined;
    }
  }

  #addItem<Kind extends TimelineItem>(item: Kind): Kind {
    this.items.push(item);
    this.#trackOpenItem(item);
    return item;
  }

  #updateItem<Kind extends TimelineItem>(item: Kind | undefined, event: SessionEvent, changes: Partial<Kind>): void {
    if (!item) return;
    Object.assign(item, changes).events.push(event);
    this.#trackOpenItem(item);
  }

  /** An item that has already ended keeps its end. */
  #endItem<Kind extends TimelineItem>(item: Kind | undefined, event: SessionEvent, changes: Partial<Kind>): void {
    this.#updateItem(item, event, { ...changes, to: item?.to ?? this.#currentPoint });
  }

  #trackOpenItem(item: TimelineItem): void {
    if (item.to || (item.kind === 'message' && item.status === 'scheduled')) this.#openItems.delete(item);
    else this.#openItems.add(item);
  }

  #createSpan(event: SessionEvent, events = [event]): Span {
    return { seq: event.seq, from: this.#currentPoint, row: 0, events };
  }

  #createInstant(event: SessionEvent): Span {
    return { ...this.#createSpan(event), to: this.#currentPoint };
  }
}

function isReplacedByRewind(item: TimelineItem, { fromSeq, messageIds, seq }: EventOf<'history.rewound'>): boolean {
  switch (item.kind) {
    case 'message':
      return item.seq > fromSeq || messageIds.includes(item.received.messageId);
    case 'model':
      // Its first event is the one that ends it.
      return (item.events[0]?.seq ?? seq) > fromSeq;
    case 'tool':
    case 'approval':
    case 'reply':
      return item.seq >= fromSeq;
    default:
      return false;
  }
}
