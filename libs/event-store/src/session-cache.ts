import { DeltaCursor } from '#libs/common/delta-cursor';
import {
  appendDelta,
  evolve,
  INITIAL_STATE,
  type Delta,
  type SessionEvent,
  type SessionState,
  type Transcript,
} from '#libs/session';
import type { MissedEntries } from './append.js';
import { EMPTY_VERSION, type StreamVersion } from './stream-entry.js';

const SESSION_OVERHEAD_BYTES = 2000;
const ITEM_OVERHEAD_BYTES = 200;

export interface SessionWatcher {
  /** The state has changed. `events` are the latest, and may leave a gap after those of the previous call. */
  onEvents(events: readonly SessionEvent[]): void;
  /** The log now ends at `seq` and lacks events that this process had: it was erased, or a failover lost its end. */
  onLogTruncated?(seq: number): void;
  /** `SessionCache.getDraft` has the text that precedes `delta`. */
  onDelta?(delta: Delta): void;
}

/** A delta, with the `stepSeq` of the model call that produced it. */
export interface StepDelta extends Delta {
  stepSeq: number;
}

/** One process's copy of a session's state. It may be stale, but it holds nothing that is not stored. */
export class SessionCache {
  state = INITIAL_STATE;
  version: StreamVersion = EMPTY_VERSION;
  /** Loaded by the first run that needs it. */
  transcript?: Transcript;
  readonly watchers = new Set<SessionWatcher>();
  /** The text so far of the latest model call. It may arrive before the state that it belongs to. */
  private draft?: { stepSeq: number; text: Delta; cursor: DeltaCursor };

  get estimatedBytes(): number {
    const { waiting, outbox } = this.state;
    const messages = outbox ? [...waiting, ...outbox.pending, ...outbox.failed] : waiting;
    const messageBytes = messages.reduce((sum, { text }) => sum + text.length + ITEM_OVERHEAD_BYTES, 0);
    const { charCount = 0, entries = [] } = this.transcript ?? {};
    return SESSION_OVERHEAD_BYTES + messageBytes + charCount + entries.length * ITEM_OVERHEAD_BYTES;
  }

  /** Applies the log's next entry. */
  applyEntry(
    version: StreamVersion,
    events: readonly SessionEvent[],
    state: SessionState = events.reduce(evolve, this.state),
  ): void {
    this.state = state;
    this.version = version;
    if (this.draft && this.draft.stepSeq <= state.seq && !this.getDraft()) this.draft = undefined;
    this.transcript?.applyEvents(events);
    for (const watcher of this.watchers) watcher.onEvents(events);
  }

  catchUp({ hasDiverged, snapshot, entries }: MissedEntries): void {
    if (hasDiverged) this.transcript = undefined;
    const base = snapshot ?? (hasDiverged ? { version: EMPTY_VERSION, state: INITIAL_STATE } : this);
    const events = entries.flatMap((entry) => entry.events);
    const state = events.reduce(evolve, base.state);
    if (hasDiverged) for (const watcher of this.watchers) watcher.onLogTruncated?.(state.seq);
    this.applyEntry(entries.at(-1)?.version ?? base.version, events, state);
  }

  /** False once the model call has ended, been aborted or been taken over. */
  isStreaming({ runId, stepSeq }: Pick<StepDelta, 'runId' | 'stepSeq'>): boolean {
    const { run } = this.state;
    return run?.id === runId && run.stepSeq === stepSeq && !run.openCalls && !run.abortReason;
  }

  /** The text that the current model call has streamed, from its start. */
  getDraft(): Delta | undefined {
    const { draft } = this;
    return draft && this.isStreaming({ runId: draft.text.runId, stepSeq: draft.stepSeq }) ? draft.text : undefined;
  }

  /** Returns false if text before `delta` is missing. */
  applyDelta({ stepSeq, ...delta }: StepDelta): boolean {
    const isStreaming = this.isStreaming({ runId: delta.runId, stepSeq });
    if (!isStreaming && stepSeq <= this.state.seq) return true;
    const cursor = this.draft?.cursor ?? new DeltaCursor();
    const newText = cursor.applyDelta(delta);
    if (typeof newText !== 'object') return newText !== 'gap';

    this.draft = { stepSeq, text: appendDelta(this.draft?.text, newText), cursor };
    if (isStreaming) for (const watcher of this.watchers) watcher.onDelta?.(newText);
    return true;
  }
}
