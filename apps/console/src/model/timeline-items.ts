import type { EventOf, SessionEvent, Status, ToolResult } from '#libs/session';

/** A timestamp and its x coordinate on the timeline. */
export interface Point {
  at: number;
  x: number;
}

export interface Span {
  /** That of the event that created the item. */
  seq: number;
  from: Point;
  /** Absent while the item is in progress. */
  to?: Point;
  row: number;
  /** The events that created or changed the item. */
  events: SessionEvent[];
  /** A rewind has removed it from the model's history. */
  isRewound?: true;
}

/** Spans from the message's arrival until a run takes it, or until it gets a final status without a run. */
export interface MessageItem extends Span {
  kind: 'message';
  received: EventOf<'message.received'>;
  text: string;
  status: Status;
  /** When it entered the queue, which for a scheduled message is later than its arrival. */
  queuedAt: number;
  isEdited?: true;
  /** A later message retries it. */
  isRetried?: true;
  taken?: { runNumber: number; isSteered: boolean };
  settled?: EventOf<'message.settled'>;
  replyDelivery?: DeliveryItem;
  noticeDelivery?: DeliveryItem;
  /** The x coordinate of the next message in its row, which limits the width of its label. */
  nextMessageX: number;
}

export interface RunItem extends Span {
  kind: 'run';
  number: number;
  started: EventOf<'run.started'>;
  ended?: EventOf<'run.ended'>;
}

export interface ModelCallItem extends Span {
  kind: 'model';
  /** Absent if the call is in progress or was aborted. */
  response?: EventOf<'assistant.message'>;
  /** The text streamed so far, or before the abort. */
  partialText?: string;
  /** An earlier attempt at this response has failed. */
  isRetry?: boolean;
}

export interface ToolCallItem extends Span {
  kind: 'tool';
  name: string;
  arguments?: string;
  result?: ToolResult;
}

export interface ApprovalItem extends Span {
  kind: 'approval';
  requested: EventOf<'approval.requested'>;
  decided?: EventOf<'approval.decided'>;
}

export interface TaskItem extends Span {
  kind: 'task';
  started: EventOf<'task.started'>;
  progress?: string;
  ended?: EventOf<'task.ended'>;
}

/** A schedule's creation, replacement, occurrence or deletion. */
export interface ScheduleItem extends Span {
  kind: 'schedule';
  action: 'saved' | 'fired' | 'deleted';
  schedule: Schedule;
}

type Schedule = EventOf<'schedule.saved'>['schedule'];

/** The delivery of a reply or a notice to a chat or a webhook. */
export interface DeliveryItem extends Span {
  kind: 'delivery';
  queued: EventOf<'delivery.queued'>;
  status: 'pending' | 'delivered' | 'failed';
  /** Why it failed, or while it is pending, the first error. Later errors are not logged. */
  reason?: string;
}

export interface BoundaryItem extends Span {
  kind: 'boundary';
  steeredCount: number;
}

/** An event that affects the whole session, such as a pause or a takeover. */
export interface NoticeItem extends Span {
  kind: 'note';
  text: string;
}

export interface OperatorReplyItem extends Span {
  kind: 'reply';
  reply: EventOf<'operator.replied'>;
  /** Absent if no bot or webhook delivers to its route. */
  delivery?: DeliveryItem;
}

export type TimelineItem =
  | MessageItem
  | RunItem
  | ModelCallItem
  | ToolCallItem
  | ApprovalItem
  | TaskItem
  | ScheduleItem
  | DeliveryItem
  | BoundaryItem
  | NoticeItem
  | OperatorReplyItem;

/** Unlike the item's object, its id stays the same when the timeline is rebuilt with earlier events. */
export const getItemId = ({ kind, seq }: TimelineItem): string => `${kind} ${seq}`;
