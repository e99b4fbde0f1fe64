import { isPermanentError, REDIS_RETRY_DELAY_MS } from '#libs/redis';
import {
  applyMessageEvents,
  getOpenStatus,
  isAudio,
  isFinalStatus,
  type Message,
  type SessionEvent,
} from '#libs/session';
import type { EventStore, SessionWatch } from '../event-store.service.js';
import type { SessionWatcher } from '../session-cache.js';

// Thousands may wait on one session, so each batch of events is indexed once for all of them.
const messageIdsByBatch = new WeakMap<readonly SessionEvent[], Set<string>>();

const collectMessageIds = (events: readonly SessionEvent[]): Set<string> =>
  new Set(events.filter((event) => 'messageId' in event).map((event) => event.messageId));

/** Waits for a message's final status. */
export class FinalStatusWaiter implements SessionWatcher {
  private readonly deferred = Promise.withResolvers<Message>();
  private readonly watch: SessionWatch;
  private lastSeq: number;
  private isFinished = false;

  constructor(
    eventStore: EventStore,
    private readonly durability: { readonly isActive: boolean },
    key: string,
    private message: Message,
    private readonly readMessage: () => Promise<Message | undefined>,
  ) {
    this.watch = eventStore.watchSession(key, this);
    const { state } = this.watch.session;
    this.lastSeq = state.seq;
    if (isFinalStatus(message.status)) this.finishWait();
    else if (!getOpenStatus(state, message.id)) this.reloadMessage();
  }

  /** The final message or, after `cancelWait`, the current one. It never rejects. */
  get result(): Promise<Message> {
    return this.deferred.promise;
  }

  onEvents(events: readonly SessionEvent[]): void {
    const { seq } = this.watch.session.state;
    const hasGap = seq - events.length !== this.lastSeq;
    if (hasGap) this.reloadMessage();
    this.lastSeq = seq;
    if (messageIdsByBatch.getOrInsertComputed(events, collectMessageIds).has(this.message.id)) {
      const message = applyMessageEvents(this.message, events);
      const mayLackTranscript = message.transcript === undefined && message.attachments?.some(isAudio);
      // `readMessage` confirms that the status is durable, and has a transcript that was stored just before the watch.
      if ((this.durability.isActive || mayLackTranscript) && isFinalStatus(message.status)) this.reloadMessage();
      else this.updateMessage(message);
    }
  }

  cancelWait(): void {
    const status = getOpenStatus(this.watch.session.state, this.message.id);
    if (status) this.message = { ...this.message, status };
    this.finishWait();
  }

  private reloadMessage(): void {
    if (this.isFinished) return;
    this.readMessage().then(
      (message) => message && this.updateMessage({ ...this.message, ...message }),
      (error: unknown) => {
        // The caller's next request then fails with the error.
        if (isPermanentError(error)) this.cancelWait();
        else setTimeout(() => this.reloadMessage(), REDIS_RETRY_DELAY_MS).unref();
      },
    );
  }

  private updateMessage(message: Message): void {
    this.message = message;
    if (isFinalStatus(message.status)) this.finishWait();
  }

  private finishWait(): void {
    this.isFinished = true;
    this.watch[Symbol.dispose]();
    this.deferred.resolve(this.message);
  }
}
