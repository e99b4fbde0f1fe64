import type { EventStore, SessionHandle } from '#libs/event-store';
import { findTask, getParentKey, type EventPolicy, type TaskReport } from '#libs/session';

const PROGRESS_INTERVAL_MS = 1000;

/** Tells a child session's parent about the run that does its task. */
export class TaskReporter implements Disposable {
  readonly parentKey: string;
  private readonly taskId: string;
  private unsentProgress?: string;
  private cooldown?: NodeJS.Timeout;
  private isDisposed = false;

  constructor(
    private readonly child: SessionHandle,
    private readonly eventStore: EventStore,
    private readonly policy: EventPolicy,
  ) {
    this.parentKey = getParentKey(child.key);
    this.taskId = child.state.parent!.taskId;
  }

  /** Starts the task's timeout. If the task has ended, it stops the child, whose start may have been relayed twice. */
  async confirmTask(): Promise<void> {
    const parent = await this.sendReport({ type: 'running', taskId: this.taskId });
    if (!findTask(parent.state, this.taskId)) await this.child.executeCommand({ type: 'cancelAll' });
  }

  /** Within an interval, only the last text is sent. */
  reportProgress(text: string): void {
    this.unsentProgress = text.toWellFormed();
    if (!this.cooldown) this.flushProgress();
  }

  [Symbol.dispose](): void {
    this.isDisposed = true;
    clearTimeout(this.cooldown);
  }

  private flushProgress(): void {
    const text = this.unsentProgress;
    this.unsentProgress = this.cooldown = undefined;
    if (text === undefined || this.isDisposed) return;
    this.cooldown = setTimeout(() => this.flushProgress(), PROGRESS_INTERVAL_MS);
    // Progress is best-effort, so a full Redis may refuse it.
    this.sendReport({ type: 'progress', taskId: this.taskId, text }).catch(() => {});
  }

  private async sendReport(report: TaskReport): Promise<SessionHandle> {
    const parent = this.eventStore.getSession(this.parentKey);
    await parent.executeCommand({ type: 'reportTask', report, policy: this.policy });
    return parent;
  }
}
