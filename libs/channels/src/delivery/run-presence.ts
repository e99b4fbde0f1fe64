import { sleepUnlessAborted } from '#libs/common';
import type { EventStore, SessionHandle, SessionWatcher } from '#libs/event-store';
import { findReplyTarget, getPendingDeliveries, type Delta, type RunState } from '#libs/session';
import type { DeliveryJobData } from './delivery-jobs.js';
import type { RunDisplay } from './outlet.js';

/** A shorter run shows nothing, because its typing indicator could arrive after its reply. */
const INITIAL_DELAY_MS = 150;
const POLL_INTERVAL_MS = 200;
/** Between previews, and before the first: text that is finished sooner is sent as one message. */
const PREVIEW_INTERVAL_MS = 1000;
/** More than one message holds on any platform. */
const MAX_DRAFT_CHARS = 10_000;

/** The streamed text of one model call. */
interface Draft {
  streamed: Delta;
  stepSeq: number;
  previewedText: string;
  nextPreviewAt: number;
}

/** Shows one owner's run in its chat: the typing indicator, and the text so far. The outbox delivers the final text. */
export class RunPresence implements SessionWatcher {
  private readonly runEnded = new AbortController();
  private session!: SessionHandle;
  private isStateFresh = false;
  private draft?: Draft;

  constructor(
    private readonly jobData: DeliveryJobData,
    private readonly display: RunDisplay,
    private readonly runExclusive: (task: () => Promise<void>) => Promise<void>,
  ) {}

  /** Rejects if `signal` aborts first, which leaves the job to the next leader. */
  async showUntilRunEnds(eventStore: EventStore, signal: AbortSignal): Promise<void> {
    const watcher = this.display.writePreview ? this : { onEvents: () => this.onEvents() };
    using watch = eventStore.watchSession(this.jobData.session, watcher);
    this.session = watch.session;
    await this.session.refreshState();
    this.isStateFresh = true;
    this.onEvents();
    if (watcher === this) this.onDelta();

    if (!(await sleepUnlessAborted(INITIAL_DELAY_MS, this.runEnded.signal))) return;
    signal.throwIfAborted();
    using _typing = this.display.startTyping(this.jobData.route);
    do {
      signal.throwIfAborted();
      if (this.findDueDraft()) await this.runExclusive(() => this.writePreview());
    } while (await sleepUnlessAborted(POLL_INTERVAL_MS, this.runEnded.signal));
  }

  onEvents(): void {
    if (this.isStateFresh && !this.findRun()) this.runEnded.abort();
  }

  onDelta(): void {
    const run = this.findRun();
    const streamed = this.session.cache.getDraft();
    if (!run || !streamed) return;
    if (this.draft?.streamed.attempt !== streamed.attempt) {
      const nextPreviewAt = Date.now() + PREVIEW_INTERVAL_MS;
      this.draft = { streamed, stepSeq: run.stepSeq, previewedText: '', nextPreviewAt };
    } else if (this.draft.streamed.text.length < MAX_DRAFT_CHARS) {
      this.draft.streamed = streamed;
    }
  }

  private findRun(): RunState | undefined {
    const { run } = this.session.state;
    return run?.owner === this.jobData.owner ? run : undefined;
  }

  /** A preview never precedes a pending delivery. */
  private findDueDraft(): Draft | undefined {
    const { draft } = this;
    const run = this.findRun();
    if (!run || !draft || !this.session.cache.isStreaming({ runId: run.id, stepSeq: draft.stepSeq })) return undefined;
    const isDue = draft.nextPreviewAt <= Date.now() && draft.streamed.text.trim() !== draft.previewedText;
    return isDue && getPendingDeliveries(this.session.state, this.jobData).length === 0 ? draft : undefined;
  }

  private async writePreview(): Promise<void> {
    const draft = this.findDueDraft();
    if (!draft) return;
    const run = this.findRun()!;
    const { id: runId, preview: existingPreviewId } = run;
    const text = draft.streamed.text.trim();
    const previewId = await this.display.writePreview!(this.jobData.route, text, {
      previewId: existingPreviewId,
      replyTo: findReplyTarget(run),
    });
    draft.nextPreviewAt = Date.now() + PREVIEW_INTERVAL_MS;
    if (previewId === undefined) return;
    draft.previewedText = text;
    if (existingPreviewId) return;
    await this.session.executeCommand({
      type: 'report',
      report: { type: 'delivery.previewed', runId, preview: previewId },
    });
  }
}
