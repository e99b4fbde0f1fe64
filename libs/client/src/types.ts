import type {
  ChatEvent,
  ChatSession,
  ChatTask,
  FailureCode,
  MessageKind,
  Mode,
  Quote,
  QuoteAuthor,
  Route,
  Sender,
  SessionEvent,
  SessionView,
  StreamItem,
  TaskView,
  ViewName,
  SessionStatus,
} from '#libs/session';
import type { SteerqError } from './errors.js';

/** If it throws, it is retried like an unreachable server. Without a token, the request fails with a 401. */
export type TokenFunction = () => string | undefined | Promise<string | undefined>;

export interface ClientOptions {
  /** Where steerq listens. It may have a path, as behind a proxy. */
  url: string | URL;
  /** A function is called before the first request, and again whenever the server rejects its token. */
  token?: string | TokenFunction;
  /** How long a call is retried; 30 seconds by default. `wait` and `follow` retry indefinitely. */
  retryForMs?: number;
  /** Called with each error that will be retried. */
  onRetry?: (error: SteerqError) => void;
  fetch?: typeof fetch;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface FollowOptions extends CallOptions {
  /** The `seq` of the last event already seen; 0 by default. */
  after?: number;
}

export interface NewMessage {
  text: string;
  /** Makes sending idempotent within the session. A random one is used if there is none. */
  id?: string;
  mode?: Mode;
  sender?: Sender;
  route?: Route;
  /** `false` makes the text plain text, even if it starts with a command. */
  commands?: boolean;
  attachments?: NewAttachment[];
  /** The agent of a new session. */
  agent?: string;
  /** The tenant of a new session. Only the operator may set it. */
  tenant?: string;
  /** `event` marks it as from a system, not a person. */
  kind?: MessageKind;
  /** `false` makes it context for the next run. It starts none, and its final status is `recorded`. */
  wake?: boolean;
  /** Its status is `scheduled` until then. A string is ISO 8601 with an offset, and a number is in epoch milliseconds. */
  scheduledAt?: Date | string | number;
  /** What it replies to. The model gets it as quoted data. */
  replyTo?: Omit<Quote, 'sentAt'>;
  /** Who first wrote `text`, which is then never a command. */
  forwardedFrom?: QuoteAuthor;
  /** When its sender sent it, in a format of `scheduledAt`. */
  sentAt?: Date | string | number;
  /** Private JSON of up to 16 KB, for tools and `instructions(run)`. No model, event or export has it. */
  context?: unknown;
}

export interface NewSchedule extends Pick<NewMessage, 'text' | 'mode' | 'sender' | 'route' | 'agent' | 'tenant'> {
  /** Five fields, or six with the seconds first. */
  cron: string;
  /** An IANA time zone; `UTC` by default. */
  timeZone?: string;
}

export interface NewAttachment {
  name?: string;
  /** If it is missing or generic, the server detects it from `data`. */
  mediaType?: string;
  /** The bytes, or their base64. */
  data: Uint8Array | string;
}

/** A call's id; or its `approval.requested` event or entry of `approvals`, which no later call can be mistaken for. */
export type ApprovalTarget = string | { callId: string; seq: number };

export interface SenderOptions extends CallOptions {
  sender?: Sender;
}

export interface DecisionOptions extends SenderOptions {
  /** The model is told the reason for a denial. */
  reason?: string;
}

export interface FilterOptions extends CallOptions {
  /** Only sessions with this text in their key, or in their latest sender's name or id, in any letter case. */
  search?: string;
  tenant?: string;
  agent?: string;
}

export interface FailureSelection extends FilterOptions {
  /** `failed` selects failed messages, and `undelivered` given-up deliveries. */
  status: 'failed' | 'undelivered';
  /** One session's key, in place of a filter. */
  session?: string;
  /** Only failures at or before this time, such as the `until` of a dry run. Now by default. */
  until?: number;
  /** Counts the selection, and changes nothing. */
  dryRun?: boolean;
}

export interface ListOptions extends FilterOptions {
  status?: SessionStatus;
  /** The `cursor` of the previous page. */
  cursor?: string;
  /** 50 by default, and 500 at most. */
  limit?: number;
}

export interface FollowFeedOptions extends CallOptions {
  /** The `cursor` of the last page that was processed. Without it, the oldest retained events come first. */
  cursor?: string;
}

export interface FeedOptions extends FollowFeedOptions {
  /** 1,000 by default and at most. */
  limit?: number;
}

export interface UsageOptions extends CallOptions {
  /** By default, every tenant that the token may read. */
  tenant?: string;
  /** The first UTC day, as YYYY-MM-DD. The default is the first of the month of `to`. */
  from?: string;
  /** The last UTC day; today by default. */
  to?: string;
}

export interface RetryOptions extends CallOptions {
  /** Also retries the messages that failed with it, so that they get one answer. */
  wholeRun?: boolean;
}

export interface MessagesOptions extends CallOptions {
  /** The `before` of the previous page. */
  before?: number;
  /** 50 by default, and 500 at most. */
  limit?: number;
}

/** The new message. It has the text, sender and attachments of the old one unless they are given. */
export interface RewindOptions
  extends CallOptions, Partial<Pick<NewMessage, 'text' | 'id' | 'sender' | 'attachments' | 'context'>> {}

export interface FailuresOptions extends CallOptions {
  /** In milliseconds since the Unix epoch. */
  since?: number;
  code?: FailureCode;
}

export interface TokenRequest {
  /** The key of the one session that the token may use. */
  session: string;
  sender: Sender & { id: string };
  route?: Route;
  agent?: string;
  /** The tenant of a new session. Only `SteerqService` may set it. */
  tenant?: string;
  /** `chat` by default, which hides tool arguments, tool results and reasoning. */
  view?: ViewName;
  /** The private context of the token's messages, which its holder cannot read. */
  context?: unknown;
  /** 900 by default, and 3,600 at most. */
  ttlSeconds?: number;
}

export interface BrowserToken {
  token: string;
  /** In milliseconds since the Unix epoch. */
  expiresAt: number;
}

export type EventInView<View extends ViewName> = { chat: ChatEvent; full: SessionEvent }[View];
export type SessionInView<View extends ViewName> = { chat: ChatSession; full: SessionView }[View];
export type TaskInView<View extends ViewName> = { chat: ChatTask; full: TaskView }[View];
export type DecisionInView<View extends ViewName> = Extract<EventInView<View>, { type: 'approval.decided' }>;

export type DeltaEvent = Extract<StreamItem, { type: 'delta' }>;
