import type { Attachment } from './attachment.js';
import type { MessageReferences } from './chat-context.js';

export const MODES = ['steer', 'followup', 'collect', 'interrupt'] as const;
export type Mode = (typeof MODES)[number];

/** A message without a kind is from a person. An `event` is from a system. */
export type MessageKind = 'event';

export const FINAL_STATUSES = [
  'answered',
  'superseded',
  'cancelled',
  'failed',
  'dropped',
  'summarized',
  'handled',
  'recorded',
] as const;
export type FinalStatus = (typeof FINAL_STATUSES)[number];
export type Status = 'scheduled' | 'queued' | 'active' | FinalStatus;

/** Why a message ended `failed`. */
export const FAILURE_CODES = [
  'model-unavailable',
  'model-auth',
  'model-refused',
  'content-filter',
  'context-overflow',
  'tools-unavailable',
  'transcription-unavailable',
  'transcription-failed',
  'budget',
  'run-limit',
  'crash-limit',
  'internal',
] as const;
export type FailureCode = (typeof FAILURE_CODES)[number];

export const MAX_TEXT_CHARS = 200_000;

export interface Sender {
  id?: string;
  name?: string;
  role?: string;
}

/** Where a message came from, and so where its answer goes. */
export interface Route {
  channel?: string;
  account?: string;
  chat?: string;
  thread?: string;
}

/** A message as clients see it. */
export interface Message extends MessageReferences {
  id: string;
  seq: number;
  text: string;
  /** Absent on a command. */
  mode?: Mode;
  sender?: Sender;
  route?: Route;
  commands: boolean;
  attachments?: Attachment[];
  /** The transcript of its audio attachments, with which `text` ends. */
  transcript?: string;
  /** The id of the failed message that it retries. */
  retryOf?: string;
  /** The id of the message from which it replaced the history. */
  replaces?: string;
  kind?: MessageKind;
  wake?: false;
  /** In milliseconds since the Unix epoch. */
  scheduledAt?: number;
  /** The schedule or task whose event it is. */
  scheduleId?: string;
  taskId?: string;
  status: Status;
  reply?: { text: string; attachments?: Attachment[] };
  notice?: { text: string; code?: FailureCode };
  duplicate?: true;
}

export const isFinalStatus = (status: Status): status is FinalStatus => FINAL_STATUSES.includes(status as FinalStatus);

export const isSameRoute = (a?: Route, b?: Route): boolean =>
  a?.channel === b?.channel && a?.account === b?.account && a?.chat === b?.chat && a?.thread === b?.thread;

export const isSameSender = (a?: Sender, b?: Sender): boolean =>
  a?.id === b?.id && a?.name === b?.name && a?.role === b?.role;

export type Author = Pick<Message, 'sender' | 'route'>;

/** A sender's name can change, and their id is unique only within its channel. */
export const isSameAuthor = (a: Author, b: Author): boolean =>
  a.route?.channel === b.route?.channel &&
  a.sender?.id === b.sender?.id &&
  (a.sender?.id !== undefined || isSameSender(a.sender, b.sender));

/** At most `maxChars` of `text` and an ellipsis. It never splits a surrogate pair. */
export const truncateText = (text: string, maxChars: number): string =>
  text.length <= maxChars ? text : `${text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, '')}…`;
