import type { UIMessage, UIMessageChunk } from 'ai';
import type { Attachment, ClientOptions, DeltaEvent, FailureCode, SessionEvent, TokenFunction } from '#libs/client';

export interface SteerqTransportOptions extends Omit<ClientOptions, 'token'> {
  /** A function is called before a chat's first request, and again whenever the server rejects its token. */
  token?: string | ((chatId: string) => ReturnType<TokenFunction>);
  /** The URL of a file part. By default each file is downloaded into a data URL. */
  getFileUrl?: (attachment: Attachment, chatId: string) => string;
}

/** Every field is always present, because the SDK merges a message's metadata into the previous one of its stream. */
export interface MessageMetadata {
  /** The event with which the message began. */
  seq: number;
  author: 'user' | 'agent' | 'operator';
  senderName: string | null;
  /** The agent's message continues a run that the user message before it has joined. */
  isSteered: boolean;
}

/** The data of a `data-notice` part: text from steerq, not from the model. */
export interface Notice {
  text: string;
  /** Present if a message has failed. */
  code?: FailureCode;
}

export type SteerqUIMessage = UIMessage<MessageMetadata, { notice: Notice }>;

export interface LoadedMessages {
  /** Oldest first. */
  messages: SteerqUIMessage[];
  /** Present while there may be older messages. Pass it to `loadMessages` to get them. */
  before?: number;
}

/** The members of the result of `useChat` that `watch` uses. */
export interface WatchedChat<Message = SteerqUIMessage> {
  id: string;
  setMessages: (update: (messages: Message[]) => Message[]) => void;
  resumeStream: () => Promise<void>;
}

export type Part = SteerqUIMessage['parts'][number];
export type ToolPart = Extract<Part, { type: `tool-${string}` }>;
export type Reply = SteerqUIMessage & { metadata: MessageMetadata };
export type Chunk = UIMessageChunk<MessageMetadata, { notice: Notice }>;

/** An item of either view. The `chat` view lacks tool arguments, tool results and a delay's notice. */
export type StreamItem = SessionEvent | DeltaEvent;

/** `url` is absent if the file has not been downloaded. */
export type LinkedAttachment = Attachment & { url?: string };
