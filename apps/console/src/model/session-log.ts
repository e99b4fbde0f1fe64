import type { Session } from 'steerq/client';
import { evolve, INITIAL_STATE, STATE_VERSION, type QueueSettings, type SessionEvent } from '#libs/session';
import { TimelineModel } from './timeline-model.js';

const INITIAL_EVENT_COUNT = 500;
const MIN_EARLIER_EVENT_COUNT = 1000;

/** A session's current state and the latest part of its log. The state starts from the server's snapshot. */
export class SessionLog {
  state = INITIAL_STATE;
  /** The configured settings. Absent until `loadSnapshot` resolves. */
  defaults?: QueueSettings;
  timeline = new TimelineModel();
  /** How many events precede the loaded ones. */
  earlierEventCount = 0;
  #events: SessionEvent[] = [];
  /** The last loaded event when the previous `checkIsStale` began. */
  #checkpoint?: SessionEvent;

  constructor(readonly session: Session) {}

  /** The `seq` after which the next event is expected. */
  get lastSeq(): number {
    return this.earlierEventCount + this.#events.length;
  }

  /** Whether the events have caught up with the snapshot. */
  get isLoaded(): boolean {
    return this.defaults !== undefined && this.lastSeq >= this.state.seq;
  }

  async loadSnapshot(signal: AbortSignal): Promise<void> {
    const { version, state, defaults } = await this.session.snapshot({ signal });
    this.defaults = defaults;
    // During an upgrade, a replica of another version may respond. The state is then folded from the whole log.
    if (version !== STATE_VERSION) return;
    this.state = state;
    // The current model call must be among the loaded events, or its text could not stream.
    this.earlierEventCount = Math.max(
      0,
      Math.min(state.seq - INITIAL_EVENT_COUNT, (state.run?.stepSeq ?? Infinity) - 1),
    );
  }

  /** `event.seq` must follow `lastSeq`. */
  appendEvent(event: SessionEvent): void {
    this.#events.push(event);
    if (event.seq === this.state.seq) return this.#rebuildTimeline();
    if (event.seq < this.state.seq) return;
    this.state = evolve(this.state, event);
    this.timeline.applyEvent(event);
  }

  /** At least doubles the loaded part, so that all rebuilds of the timeline together take linear time. */
  async loadEarlierEvents(): Promise<void> {
    const lastSeq = this.earlierEventCount;
    if (lastSeq === 0) return;
    const after = Math.max(0, lastSeq - Math.max(MIN_EARLIER_EVENT_COUNT, this.#events.length));
    const events: SessionEvent[] = [];
    for await (const event of this.session.events({ after })) {
      events.push(event);
      if (event.seq === lastSeq) break;
    }
    if (events.length !== lastSeq - after)
      throw new Error(`The session no longer has events ${after + 1} to ${lastSeq}.`);
    this.#events = [...events, ...this.#events];
    this.earlierEventCount = after;
    this.#rebuildTimeline();
  }

  /**
   * Whether the server has lost a loaded event, as after an erasure. An event stream does not report that, and continues
   * with a new log of the same key, so the events that arrived since the previous check are not evidence.
   */
  async checkIsStale(signal: AbortSignal): Promise<boolean> {
    if (!this.defaults) return false;
    const expected = this.#checkpoint ?? this.#events[0];
    const nextCheckpoint = this.#events.at(-1);
    const expectsEvents = this.state.seq > 0;
    const after = Math.max(0, (expected?.seq ?? this.lastSeq) - 1);
    const { value: stored } = await this.session.events({ after, signal }).next();
    if (!stored) return expectsEvents;
    if (expected && (stored.seq !== expected.seq || stored.at !== expected.at)) return true;
    this.#checkpoint = nextCheckpoint;
    return false;
  }

  #rebuildTimeline(): void {
    const { runCount = 0, schedules } = this.state;
    const { streamedText } = this.timeline;
    const loadedRunCount = this.#events.filter(({ type }) => type === 'run.started').length;
    this.timeline = new TimelineModel(runCount - loadedRunCount, schedules);
    for (const event of this.#events) this.timeline.applyEvent(event);
    if (streamedText) this.timeline.applyDelta(streamedText);
  }
}
