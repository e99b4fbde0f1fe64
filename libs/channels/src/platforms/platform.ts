import type { IncomingHttpHeaders } from 'node:http';
import type { DeliveryError } from '../errors.js';
import type { MessageFormatter } from '../text/rich-text.js';

export const REQUEST_TIMEOUT_MS = 15_000;
export const UPLOAD_TIMEOUT_MS = 120_000;
export const DOWNLOAD_TIMEOUT_MS = 30_000;

export interface ChatAddress {
  chat: string;
  thread?: string;
}

/** Where the platform serves a file. Either field may contain a secret. */
export interface FileLocation {
  url: string;
  headers?: Record<string, string>;
}

export interface RemoteFile {
  name?: string;
  mediaType: string;
  size?: number;
  /** The platform's id or URL for the file. A backlog stores it, so it must not contain a token. */
  reference: string;
  /** A voice note, which is transcribed. */
  isVoice?: boolean;
}

/** What someone else wrote, as a message shows it. */
export interface QuotedMessage {
  id?: string;
  sender?: { id?: string; name?: string };
  /** It includes the description of content that is not text. */
  text: string;
  sentAt?: number;
  files?: RemoteFile[];
}

/** A message in a chat. Adapters drop the bot's own. */
export interface ChatMessage extends ChatAddress {
  id: string;
  sender: { id: string; name?: string };
  /** What the sender wrote, without a leading mention of the bot. It may be empty. */
  text: string;
  /** In milliseconds since the Unix epoch. */
  sentAt?: number;
  /** The chat's present id on the platform, if that has changed. `chat` stays the original one. */
  currentChat?: string;
  /** False in a direct message. */
  isGroup?: boolean;
  /** Another bot wrote it, so it is only ever context. */
  isFromBot?: boolean;
  /** The message that it replies to, or the part that it quotes. */
  replyTo?: QuotedMessage;
  /** Forwarded or shared messages. Their text is not in `text`. */
  forwards?: QuotedMessage[];
  /** One text for each item that can be put into words, as in "A location: 52.52, 13.40". */
  descriptions?: string[];
  /** The text has the length at which the platform splits a long one, so the sender's next message may be its rest. */
  mayContinue?: boolean;
  /** With `mayContinue`: the split may be inside a word, so the rest follows with no line break. */
  isCutMidText?: boolean;
  /** Set by the inbox: `text` is that of several messages. */
  isJoined?: true;
  /** `bot`: a direct message, a mention or a reply. `thread`: counts as a reply if the bot has joined its thread. */
  audience: 'bot' | 'thread' | 'group';
  files?: RemoteFile[];
  /** Names content that a model cannot read, as in "a voice message". */
  unsupportedContent?: string;
  /** The same for all the messages of one album. */
  albumId?: string;
}

/** Plain JSON, because a backlog stores it. */
export type Update = ({ type: 'message' | 'edit' } & ChatMessage) | ({ type: 'delete'; id: string } & ChatAddress);

/** The bot's own user on its platform. */
export interface BotUser {
  id: string;
  name: string;
}

export type TranslateUpdate = (botUser: BotUser) => Update | undefined;

/** Resolves once the update is in the log or in its chat's backlog, or has been discarded. Only then may it be acknowledged. */
export type StoreUpdate = (translateUpdate: TranslateUpdate) => Promise<void>;

/** The position in the update stream at which the next connection resumes. It expires after a few minutes. */
export interface Checkpoint {
  loadPosition(): Promise<string | null>;
  savePosition(position: string): void;
}

export interface ConnectionContext {
  storeUpdate: StoreUpdate;
  signal: AbortSignal;
  checkpoint: Checkpoint;
}

/** The HTTP request in which a platform posts an update. */
export interface PostedUpdate {
  method: string;
  /** Absolute, with its query. */
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** Pressing it sends `command` as a message. */
export interface Button {
  label: string;
  command: string;
}

export interface OutboundMessage<Rendered> {
  content: Rendered;
  buttons?: Button[];
  replyTo?: string;
  /** The same on every attempt. */
  nonce?: string;
}

export interface OutboundFile {
  /** Any text without control characters. It must not be read as a path or as formatting. */
  name: string;
  mediaType: string;
  data: Buffer;
  replyTo?: string;
  /** The same on every attempt. */
  nonce: string;
}

/** How an inbound message was scheduled. The chat shows it as a reaction. */
export type Receipt = 'started' | 'steered' | 'queued';

export interface RateLimits {
  /** The minimum interval between two writes to a chat. */
  getWriteIntervalMs(chat: string): number;
  writesPerSecond?: number;
  previewsPerMinute?: number;
  /** How often the typing indicator must be renewed. */
  typingIntervalMs: number;
}

/** The adapter for one account on a chat platform. It only translates: it does not split, wait, retry or authorize. */
export interface Platform<Rendered = unknown> {
  readonly formatter: MessageFormatter<Rendered>;
  readonly rateLimits: RateLimits;
  getBotUser(): Promise<BotUser>;
  /** Polls or holds the socket, until `signal` aborts or the connection fails. Only the leader calls it. */
  receiveUpdates(context: ConnectionContext): Promise<void>;
  /** Present if the platform posts its updates. It authenticates the request, and returns the response body. */
  readonly handlePostedUpdate?: (request: PostedUpdate, storeUpdate: StoreUpdate) => Promise<string | Response | void>;
  /** Whether `handlePostedUpdate` also gets GET requests, with which a platform may verify the address. */
  readonly acceptsGetRequests?: boolean;
  /** An adapter has either this or `downloadFile`. */
  resolveFileLocation?(reference: string): Promise<FileLocation>;
  downloadFile?(reference: string): Promise<Buffer>;
  /** For a platform whose messages do not name their senders. */
  getSenderName?(senderId: string): Promise<string | undefined>;
  /** Returns the new message's id. */
  sendMessage(address: ChatAddress, message: OutboundMessage<Rendered>): Promise<string>;
  /** Posts one file as a message. Without it, or above `maxFileBytes`, the chat gets a notice instead. */
  sendFile?(address: ChatAddress, file: OutboundFile): Promise<unknown>;
  readonly maxFileBytes?: number;
  editMessage(address: ChatAddress, id: string, content: Rendered): Promise<void>;
  showTyping(address: ChatAddress): Promise<unknown>;
  hideTyping?(address: ChatAddress): Promise<unknown>;
  addReaction(address: ChatAddress, id: string, receipt: Receipt): Promise<unknown>;
  /** Returns undefined unless `error` is the SDK's error for a response from the platform. */
  translateError(error: unknown): DeliveryError | undefined;
}
