import {
  describeEvent,
  FINAL_STATUSES,
  formatList,
  pluralize,
  type DescriptionContext,
  type EventDescription,
  type EventOf,
  type SessionEvent,
} from '#libs/session';

export interface FormattedEvent extends EventDescription {
  /** The message, run, outbox or session that `action` is about. */
  subject: string;
}

/** Describes the events of a complete log, with short labels in place of message and run ids. */
export class EventFormatter implements DescriptionContext {
  private readonly messageLabels = new Map<string, string>();
  private readonly runNumbers = new Map<string, number>();
  private readonly messageIdsByReplySeq = new Map<number, string[]>();
  private readonly statusCounts = new Map<string, number>();

  constructor(log: SessionEvent[], getLabel: (message: EventOf<'message.received'>, messageNumber: number) => string) {
    for (const event of log) {
      if (event.type === 'message.received') {
        this.messageLabels.set(event.messageId, getLabel(event, this.messageLabels.size + 1));
      } else if (event.type === 'run.started') {
        this.runNumbers.set(event.runId, this.runNumbers.size + 1);
      } else if (event.type === 'message.settled') {
        const { status, replySeq, messageId } = event;
        this.statusCounts.set(status, (this.statusCounts.get(status) ?? 0) + 1);
        if (replySeq !== undefined) this.messageIdsByReplySeq.getOrInsertComputed(replySeq, () => []).push(messageId);
      }
    }
  }

  formatEvent(event: SessionEvent): FormattedEvent {
    return { subject: this.formatSubject(event), ...describeEvent(event, this) };
  }

  formatTotals(): string {
    const messageCount = this.messageLabels.size;
    const openCount = messageCount - this.statusCounts.values().reduce((sum, count) => sum + count, 0);
    const statuses = FINAL_STATUSES.filter((status) => this.statusCounts.has(status))
      .map((status) => `${this.statusCounts.get(status)} ${status}`)
      .concat(openCount > 0 ? `${openCount} open` : []);
    const totals = `${pluralize(this.runNumbers.size, 'run')} for ${pluralize(messageCount, 'message')}`;
    return statuses.length > 0 ? `${totals}: ${statuses.join(', ')}` : totals;
  }

  formatMessages(messageIds: string[]): string {
    return formatList(messageIds.map((id) => this.messageLabels.get(id) ?? id));
  }

  formatRun(runId: string): string {
    return `run ${this.runNumbers.get(runId)}`;
  }

  getAnsweredMessageIds(seq: number): string[] | undefined {
    return this.messageIdsByReplySeq.get(seq);
  }

  isReply({ seq }: SessionEvent): boolean {
    return this.messageIdsByReplySeq.has(seq);
  }

  private formatSubject(event: SessionEvent): string {
    if (event.type.startsWith('delivery.')) return 'outbox';
    if (event.type === 'task.progressed') return 'task';
    if ('messageId' in event) return this.formatMessages([event.messageId]);
    return 'runId' in event ? this.formatRun(event.runId!) : 'session';
  }
}
