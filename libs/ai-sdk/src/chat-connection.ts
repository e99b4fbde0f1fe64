import type { UIMessage } from 'ai';
import { SteerqError, type Message, type MessagesOptions, type NewMessage, type Session } from '#libs/client';
import type { ApprovalResponse } from './approvals.js';
import { Conversation, convertDueEvent } from './conversation.js';
import { linkAttachments, type FileUrlResolver } from './files.js';
import { loadMessagePage } from './load-messages.js';
import { createStopId, getPageId, isStopId } from './message-ids.js';
import { findReplacedReplies, insertIfAbsent, removeRewoundMessages, upsertMessage } from './page-updates.js';
import { createUserMessage } from './parts.js';
import { sendDecision } from './requests.js';
import { ResponseStreams } from './response-streams.js';
import type { Chunk, LoadedMessages, MessageMetadata, Reply, StreamItem, WatchedChat } from './types.js';

/** One chat's event stream, which is open while a response is open or the page watches. */
export class ChatConnection {
  private conversation?: Conversation;
  private readonly responses = new ResponseStreams((isAborted) => this.handleCancel(isAborted));
  private watchedChat?: WatchedChat;
  private subscription?: AbortController;
  /** Why the subscription ended while no response was open. The next `resumeStream` throws it. */
  private subscriptionError?: Error;
  private isFlushScheduled = false;
  /** True until the next microtask after an unmount or a resume, each of which aborts the page's request. */
  private isAbortExpected = false;
  /** Requests are sent one at a time, so that they arrive in the order in which the user made them. */
  private lastRequest: Promise<unknown> = Promise.resolve();
  private pendingRequestCount = 0;
  private pendingRewindCount = 0;
  /** The `seq` of the page's latest message. The responses stay open until it has been read. */
  private sentSeq = 0;
  /** The `seq` of the page's latest edit. Earlier output is held back, because the page has removed it. */
  private rewindSeq = 0;

  constructor(
    readonly session: Session,
    private readonly resolveUrl: FileUrlResolver,
  ) {}

  async loadMessages(options: MessagesOptions): Promise<LoadedMessages> {
    const { conversation, ...page } = await loadMessagePage(this.session, options, this.resolveUrl);
    if (conversation && this.responses.isEmpty) this.setConversation(conversation);
    return page;
  }

  /** `post` is not aborted by `signal`, so that leaving the page loses no message. */
  async sendMessage(
    messages: readonly UIMessage[],
    post: () => Promise<Message>,
    { isRewind, signal }: { isRewind: boolean; signal?: AbortSignal },
  ): Promise<ReadableStream<Chunk>> {
    const shownIds = messages.map(({ id }) => id);
    if (!this.subscription && this.conversation?.isFinished) this.conversation = undefined;
    for (const id of shownIds) this.conversation?.shownIds.add(id);
    const stream = this.responses.openStream(signal);
    if (isRewind) this.pendingRewindCount++;
    try {
      await this.enqueueRequest(async () => {
        const knownSeq = this.conversation?.seq ?? 0;
        const { seq, duplicate, replaces, mode } = await post();
        // A session's log starts again after it has been erased or has expired.
        const isNewLog = seq <= knownSeq && !duplicate;
        if (!this.conversation || isNewLog) this.setConversation(new Conversation(seq - 1));
        for (const id of shownIds) this.conversation!.shownIds.add(id);
        this.sentSeq = seq;
        if (isRewind) this.rewindSeq = seq;
        // With another mode it has replaced only waiting messages.
        if (replaces && mode === 'interrupt') this.removeReplies(findReplacedReplies(messages));
      });
      return stream.readable;
    } catch (error) {
      this.responses.removeStream(stream);
      // No event would end the response of a resume that was opened for this message.
      if (!this.conversation && this.pendingRequestCount === 0) this.failResponses(error);
      throw error;
    } finally {
      if (isRewind) this.pendingRewindCount--;
      this.updateSubscription();
    }
  }

  async sendDecisions(
    decisions: readonly ApprovalResponse[],
    fields: Partial<NewMessage>,
    signal?: AbortSignal,
  ): Promise<ReadableStream<Chunk>> {
    const { readable } = this.responses.openStream(signal);
    await this.enqueueRequest(async () => {
      try {
        try {
          for (const decision of decisions) await sendDecision(this.session, decision, fields);
        } finally {
          // Writing the messages again also withdraws a decision that the server refused.
          await this.refreshReplies(decisions.map(({ message }) => message));
        }
      } catch (error) {
        this.failResponses(error);
      }
    });
    this.updateSubscription();
    return readable;
  }

  async resumeStream(signal?: AbortSignal): Promise<ReadableStream<Chunk> | null> {
    this.expectAbort();
    const { subscriptionError } = this;
    this.subscriptionError = undefined;
    if (subscriptionError) throw subscriptionError;

    if (!this.conversation) await this.loadMessages({ signal });
    else if (!this.subscription) await this.readStoredEvents(signal);
    else if (!this.conversation.isBusy) await new Promise((resolve) => setTimeout(resolve));
    // A message may have been sent meanwhile, or later in this task. Null would then set the chat's status to `ready`.
    const { conversation } = this;
    conversation?.markUnfinishedChanged();
    const hasOutput = !this.responses.isEmpty || conversation?.isBusy || conversation?.hasChanges;
    const readable = hasOutput ? this.responses.openStream(signal).readable : null;
    this.updateSubscription();
    return readable;
  }

  /** The request keeps its position among the others while `isConfirmed` is pending. */
  async stopRun(fields: Pick<NewMessage, 'sender' | 'route'>, isConfirmed = Promise.resolve(true)): Promise<void> {
    try {
      await this.enqueueRequest(async () => {
        if (await isConfirmed) this.sentSeq = (await this.session.stop({ ...fields, id: createStopId() })).seq;
      });
    } finally {
      this.updateSubscription();
    }
  }

  watchChat(chat: WatchedChat): () => void {
    this.watchedChat = chat;
    if (this.conversation) this.updateSubscription();
    else void chat.resumeStream();
    return () => {
      this.expectAbort();
      if (this.watchedChat === chat) this.watchedChat = undefined;
      this.updateSubscription();
    };
  }

  close(): void {
    this.watchedChat = undefined;
    this.responses.closeStreams();
    this.updateSubscription();
  }

  /**
   * `useChat` aborts its request in `stop`, on unmount and in `resumeStream`, with no reason in the signal.
   * The last two call `expectAbort` synchronously: React runs the cleanup of `watch` with that of `useChat`.
   * Without `watch`, an unmount cannot be detected, so the run continues.
   */
  private handleCancel(isAborted: boolean): void {
    this.updateSubscription();
    if (!isAborted || !this.watchedChat || this.isAbortExpected) return;
    const isStop = Promise.resolve().then(() => !this.isAbortExpected);
    // If the request fails, `watch` resumes the answer.
    this.stopRun({}, isStop).catch(() => {});
  }

  private expectAbort(): void {
    this.isAbortExpected = true;
    queueMicrotask(() => (this.isAbortExpected = false));
  }

  /** No chunk removes a message, so without `watch` each one is emptied. */
  private removeReplies(replies: readonly Reply[]): void {
    for (const reply of replies) {
      if (this.watchedChat) this.watchedChat.setMessages((messages) => messages.filter(({ id }) => id !== reply.id));
      else if (!this.responses.isEmpty) this.responses.writeReply({ ...reply, parts: [] });
    }
  }

  private enqueueRequest(request: () => Promise<unknown>): Promise<unknown> {
    this.pendingRequestCount++;
    const result = this.lastRequest.then(request).finally(() => this.pendingRequestCount--);
    this.lastRequest = result.catch(() => {});
    return result;
  }

  /** Brings the page's `messages` up to date. One that the conversation has released is rebuilt from the log. */
  private async refreshReplies(messages: readonly UIMessage[]): Promise<void> {
    const markChanged = ({ id }: UIMessage): boolean => !!this.conversation?.markChanged(id);
    const isKnown = messages.every(markChanged);
    if (!isKnown) {
      const conversation = new Conversation(((messages[0]!.metadata as MessageMetadata | undefined)?.seq ?? 1) - 1);
      for (const id of this.conversation?.shownIds ?? []) conversation.shownIds.add(id);
      this.setConversation(conversation);
    }
    await this.readStoredEvents();
    if (!isKnown && !messages.every(markChanged))
      throw new SteerqError('The approval request is no longer in the conversation. Reload the page.');
  }

  private setConversation(conversation: Conversation): void {
    this.unsubscribe();
    this.conversation = conversation;
    this.sentSeq = this.rewindSeq = 0;
    this.updateSubscription();
  }

  private updateSubscription(): void {
    const { conversation } = this;
    if (!conversation) return;
    if (this.responses.isEmpty && !this.watchedChat) return this.unsubscribe();
    this.scheduleFlush();
    if (this.subscription) return;
    const { signal } = (this.subscription = new AbortController());
    this.applyItems(this.session.follow({ after: conversation.seq, signal }), signal).catch((error: unknown) => {
      if (signal.aborted) return;
      this.unsubscribe();
      if (!this.responses.isEmpty) return this.failResponses(error);
      // Only the failure of a request sets the chat's `error`.
      this.subscriptionError = error as Error;
      void this.watchedChat?.resumeStream();
    });
  }

  private unsubscribe(): void {
    this.subscription?.abort();
    this.subscription = undefined;
  }

  private readStoredEvents(signal?: AbortSignal): Promise<void> {
    return this.applyItems(this.session.events({ after: this.conversation!.seq, signal }), signal);
  }

  private async applyItems(items: AsyncIterable<StreamItem>, signal?: AbortSignal): Promise<void> {
    const conversation = this.conversation!;
    let readSeq = conversation.seq;
    for await (const sourceItem of items) {
      const rawItem = convertDueEvent(sourceItem);
      const isShown = rawItem.type === 'message.received' && conversation.shownIds.has(getPageId(rawItem.messageId));
      const item = isShown ? rawItem : await linkAttachments(rawItem, this.resolveUrl);
      if (signal?.aborted || conversation !== this.conversation) return;
      if (item.type !== 'delta') readSeq = item.seq;
      // `readStoredEvents` may be ahead of the event stream.
      if (item.type === 'delta' ? readSeq < conversation.answerSeq : item.seq <= conversation.seq) continue;
      this.updateWatchedChat(conversation, item);
      conversation.applyItem(item);
      this.scheduleFlush();
    }
  }

  /** Adds and removes the user messages that another tab or sender has sent or replaced. */
  private updateWatchedChat(conversation: Conversation, item: StreamItem): void {
    const chat = this.watchedChat;
    if (!chat) return;
    if (item.type === 'history.rewound' && !this.isRewinding) {
      conversation.shownIds.delete(getPageId(item.messageId));
      chat.setMessages((messages) => removeRewoundMessages(messages, item));
    }
    if (item.type !== 'message.received' || item.kind || item.scheduledAt || isStopId(item.messageId)) return;
    const message = createUserMessage(item.messageId, item);
    if (conversation.shownIds.has(message.id)) return;
    // The replies so far belong before it.
    this.writeReplies(conversation);
    conversation.shownIds.add(message.id);
    chat.setMessages((messages) => insertIfAbsent(messages, message));
  }

  private get isRewinding(): boolean {
    return this.pendingRewindCount > 0 || this.conversation!.seq < this.rewindSeq;
  }

  /** The events of one commit are read in one task, so a flush never sees only some of them. */
  private scheduleFlush(): void {
    if (this.isFlushScheduled) return;
    this.isFlushScheduled = true;
    setTimeout(() => {
      this.isFlushScheduled = false;
      if (this.conversation) this.flushConversation(this.conversation);
    });
  }

  private flushConversation(conversation: Conversation): void {
    this.writeReplies(conversation);
    if (this.pendingRequestCount > 0 || conversation.seq < this.sentSeq) return;
    if (conversation.isBusy) {
      // After a stop the status stays `ready` while the run ends.
      if (this.responses.isEmpty && this.subscription && !conversation.isStopped) void this.watchedChat?.resumeStream();
      return;
    }
    this.responses.closeStreams(conversation.failure?.text);
    conversation.failure = undefined;
    if (!this.watchedChat) this.unsubscribe();
  }

  private writeReplies(conversation: Conversation): void {
    const chat = this.watchedChat;
    if (this.isRewinding || (this.responses.isEmpty && !chat)) return;
    for (const reply of conversation.takeChangedReplies()) {
      if (this.responses.isEmpty) {
        chat!.setMessages((messages) => upsertMessage(messages, reply));
        continue;
      }
      // The SDK reads chunks later, which could be after the next user message has been added.
      if (!this.responses.hasReply(reply.id)) chat?.setMessages((messages) => insertIfAbsent(messages, reply));
      this.responses.writeReply(reply);
    }
  }

  private failResponses(error: unknown): void {
    if (this.conversation) this.writeReplies(this.conversation);
    this.responses.closeStreams(error instanceof Error ? error.message : String(error));
  }
}
