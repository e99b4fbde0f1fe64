import type { SteeringOffer } from '#libs/agent';
import type { EventStore, SessionWatch, SessionWatcher } from '#libs/event-store';
import {
  createUserEntry,
  getBatchDeadline,
  getOfferableMessages,
  mergeContext,
  type EventOf,
  type WaitingMessage,
} from '#libs/session';
import type { AppendRunStep } from './append-run-step.js';

/** Watches a run's mailbox, and offers all of it once the debounce window has passed without a new message. */
export class SteeringDebouncer implements SessionWatcher, Disposable {
  private readonly watch: SessionWatch;
  private timer?: NodeJS.Timeout;
  private isDisposed = false;

  constructor(
    eventStore: EventStore,
    key: string,
    private readonly appendStep: AppendRunStep,
    private readonly defaultDebounceMs: number,
    private readonly onOffer: (offer: SteeringOffer) => void,
  ) {
    this.watch = eventStore.watchSession(key, this);
    this.onEvents();
  }

  onEvents(): void {
    const { state } = this.watch.session;
    const messages = state.run ? getOfferableMessages(state, state.run) : [];
    clearTimeout(this.timer);
    if (messages.length === 0) return;

    const dueAt = getBatchDeadline(messages, state.settings.debounceMs ?? this.defaultDebounceMs);
    // An offer fails only if the run is over.
    this.timer = setTimeout(() => void this.offerMessages().catch(() => {}), Math.max(0, dueAt - Date.now()));
  }

  [Symbol.dispose](): void {
    this.isDisposed = true;
    clearTimeout(this.timer);
    this.watch[Symbol.dispose]();
  }

  private async offerMessages(): Promise<void> {
    const [event] = (await this.appendStep({ type: 'offerSteering' })) as EventOf<'steering.offered'>[];
    if (!event) return;
    const messageIds = [...event.messageIds, ...(event.contextIds ?? [])];
    if (this.isDisposed) {
      await this.appendStep({ type: 'closeOffer', messageIds, taken: false });
      return;
    }

    const offeredIds = new Set(messageIds);
    const isOffered = ({ id }: WaitingMessage): boolean => offeredIds.has(id);
    const { waiting, context = [] } = this.watch.session.state;
    const messages = waiting.filter(isOffered);
    // `/stop` may have cancelled them since.
    if (messages.length === 0) return;
    this.onOffer({ messageIds, entries: mergeContext(messages, context.filter(isOffered)).map(createUserEntry) });
  }
}
