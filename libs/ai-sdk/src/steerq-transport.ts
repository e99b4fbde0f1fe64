import type { ChatTransport, UIMessage, UIMessageChunk } from 'ai';
import { Client, SteerqError, type MessagesOptions, type NewMessage } from '#libs/client';
import { findApprovalResponses } from './approvals.js';
import { ChatConnection } from './chat-connection.js';
import { downloadAsDataUrl } from './files.js';
import { rewindToMessage, sendUserMessage } from './requests.js';
import type { LoadedMessages, MessageMetadata, SteerqTransportOptions, SteerqUIMessage, WatchedChat } from './types.js';

type SendOptions<Message extends UIMessage> = Parameters<ChatTransport<Message>['sendMessages']>[0];

/** Connects `useChat` to steerq. A chat's id is its session's key. Create it once, not in each render. */
export class SteerqTransport<Message extends UIMessage = SteerqUIMessage> implements ChatTransport<Message> {
  readonly resumeStreamIsReplay = true;
  // `#` fields, so that logging a transport does not print its token.
  readonly #options: SteerqTransportOptions;
  readonly #connectionsByChatId = new Map<string, ChatConnection>();
  /** The `parts` of each user message that has been submitted. An edit has a new array. */
  readonly #submittedParts = new WeakSet<object>();

  constructor(options: SteerqTransportOptions) {
    this.#options = options;
  }

  /** A request's `body` has further fields of the message, such as `mode`. */
  async sendMessages(options: SendOptions<Message>): Promise<ReadableStream<UIMessageChunk>> {
    const { chatId, trigger, messageId, messages, abortSignal: signal } = options;
    const fields = (options.body ?? {}) as Partial<NewMessage>;
    const connection = this.#getConnection(chatId);
    const lastMessage = messages.at(-1);
    const isSubmit = trigger === 'submit-message';
    const isNewMessage = isSubmit && messageId === undefined;
    // The request for a decision names the last message too, which may be a user message.
    const isEdit = lastMessage?.role === 'user' && messageId === lastMessage.id && !this.#isSubmitted(lastMessage);

    const decisions = isSubmit && !isNewMessage && !isEdit ? findApprovalResponses(messages) : [];
    // The SDK would write every later reply over a message that is not the last. After an empty response,
    // `sendAutomaticallyWhen` repeats the request for the last message.
    if (decisions.length > 0 && messageId !== lastMessage!.id) return createEmptyStream();
    if (decisions.length > 0) return connection.sendDecisions(decisions, fields, signal);
    // Another response has already sent the decision for which the SDK made this request.
    if (isSubmit && lastMessage?.role === 'assistant')
      return (await connection.resumeStream(signal)) ?? createEmptyStream();

    const message = messages.findLast(({ role }) => role === 'user');
    if (!message) throw new SteerqError('The chat has no user message to send. Load older messages first.');
    this.#submittedParts.add(message.parts);
    const { session } = connection;
    const post = isNewMessage
      ? () => sendUserMessage(session, message, fields)
      : () => rewindToMessage(session, message, isSubmit, fields);
    return connection.sendMessage(messages, post, { isRewind: !isNewMessage, signal });
  }

  async reconnectToStream(options: {
    chatId: string;
    abortSignal?: AbortSignal;
  }): Promise<ReadableStream<UIMessageChunk> | null> {
    return this.#getConnection(options.chatId).resumeStream(options.abortSignal);
  }

  /** The newest page of history, or the one before `before`. `resume` continues from the newest. */
  async loadMessages(chatId: string, options: MessagesOptions = {}): Promise<LoadedMessages> {
    return this.#getConnection(chatId).loadMessages(options);
  }

  /** Ends the run on the server and cancels the waiting messages. The `stop` of `useChat` does so only with `watch`. */
  async stop(chatId: string, from: Pick<NewMessage, 'sender' | 'route'> = {}): Promise<void> {
    await this.#getConnection(chatId).stopRun(from);
  }

  /**
   * Makes the `stop` of `useChat` end the run, and shows what the page did not ask for: other tabs' messages and
   * edits, an operator's replies and the results of background work. Call it in an effect of the component that
   * calls `useChat`, and return its result as the cleanup, by which an unmount is distinguished from a stop.
   */
  watch(chat: WatchedChat<Message>): () => void {
    return this.#getConnection(chat.id).watchChat(chat as unknown as WatchedChat);
  }

  /** Closes every event stream. Runs continue on the server. */
  close(): void {
    for (const connection of this.#connectionsByChatId.values()) connection.close();
    this.#connectionsByChatId.clear();
  }

  /** A message with a `seq` is from the server. */
  #isSubmitted({ parts, metadata }: UIMessage): boolean {
    return this.#submittedParts.has(parts) || (metadata as MessageMetadata | undefined)?.seq !== undefined;
  }

  #getConnection(chatId: string): ChatConnection {
    const existing = this.#connectionsByChatId.get(chatId);
    if (existing) return existing;
    const { url, token, getFileUrl, ...options } = this.#options;
    const { location } = globalThis as { location?: { href: string } };
    const session = new Client({
      ...options,
      url: URL.parse(String(url), location?.href) ?? url,
      token: typeof token === 'function' ? () => token(chatId) : token,
    }).session(chatId);
    const connection = new ChatConnection(session, (attachment) =>
      getFileUrl ? getFileUrl(attachment, chatId) : downloadAsDataUrl(session, attachment),
    );
    this.#connectionsByChatId.set(chatId, connection);
    return connection;
  }
}

const createEmptyStream = (): ReadableStream<UIMessageChunk> =>
  new ReadableStream({ start: (controller) => controller.close() });
