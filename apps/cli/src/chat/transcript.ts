import {
  appendDelta,
  canSteerIntoRun,
  describeApprovalRequest,
  describeEvent,
  isSilentReply,
  type Delta,
  type EventOf,
  type Mode,
  type SessionEvent,
  type StreamItem,
} from '#libs/session';
import { formatUtcTime } from '../format-time.js';
import { quoteText, sanitizeLine, sanitizeText } from '../sanitize.js';

/**
 * The chat starts at the end of the log, so it lacks the state that `getWaitReason` needs and goes by the mode.
 * An `interrupt` has no entry: its effect is shown at `run.aborting`.
 */
const WAIT_DESCRIPTIONS: Partial<Record<Mode, string>> = {
  steer: 'waits for a run that can take it',
  followup: 'waits for a run of its own',
  collect: 'waits to be answered with the others collected',
};

type MessageContent = Pick<EventOf<'message.received'>, 'text' | 'sender' | 'kind' | 'scheduleId'>;

/** Formats a session's event stream as chat lines. Messages are numbered, so that status lines can refer to them. */
export class Transcript {
  private readonly messageNumbers = new Map<string, number>();
  /** The calls that have started a task. Their result is not its end, so it is not printed. */
  private readonly taskCallIds = new Set<string>();
  private lastMessageNumber = 0;
  private draft: Delta | undefined;
  /** The active run, unless it is aborting or started before this chat did. */
  private steerableRun: EventOf<'run.started'> | undefined;

  constructor(
    private readonly isOwnMessage: (messageId: string) => boolean,
    private isPaused: boolean,
  ) {}

  /** The text that the current model call has streamed so far. */
  get draftText(): string {
    return this.draft?.text ?? '';
  }

  /** Updates the transcript, and returns the lines to print for `event`. */
  applyEvent(event: StreamItem): string[] {
    switch (event.type) {
      case 'delta':
        this.draft = appendDelta(this.draft, event);
        return [];
      case 'message.received':
        return this.applyReceived(event);
      case 'message.due':
        return this.applyDue(event);
      case 'schedule.saved': {
        const { id, nextAt } = event.schedule;
        return [formatStatusLine(`schedule ${sanitizeLine(id)} is next due at ${formatUtcTime(nextAt)} UTC`)];
      }
      case 'schedule.deleted':
        return [formatStatusLine(`schedule ${sanitizeLine(event.scheduleId)} deleted`)];
      case 'task.started':
        this.taskCallIds.add(event.callId);
        return [formatTaskLine(event, `(${sanitizeLine(event.name)}) runs in the background`)];
      case 'task.progressed':
        return [formatTaskLine(event, `reports ${quoteText(event.text)}`)];
      case 'task.ended':
        return [formatTaskLine(event, `ended: ${event.outcome}`)];
      case 'message.edited':
        return [formatStatusLine(`${this.formatMessages([event.messageId])} edited: ${sanitizeText(event.text)}`)];
      case 'run.started':
        this.steerableRun = event;
        return [formatStatusLine(`${this.formatMessages(event.messageIds)} started a run`)];
      case 'messages.steered':
        // A boundary may take only context.
        if (event.messageIds.length === 0) return [];
        return [formatStatusLine(`${this.formatMessages(event.messageIds)} steered into the run`)];
      case 'assistant.message':
        this.draft = undefined;
        return formatAgentLines(event);
      case 'tool.started':
        return [formatStatusLine(`tool ${sanitizeLine(event.name)} is running`)];
      case 'tool.finished':
        if (this.taskCallIds.delete(event.callId)) return [];
        return [formatStatusLine(`tool ${sanitizeLine(event.name)} ended: ${event.result.outcome}`)];
      case 'message.settled':
        return this.applySettled(event);
      case 'approval.requested':
        return [formatStatusLine(sanitizeLine(describeApprovalRequest(event)))];
      case 'approval.decided':
        return [formatStatusLine(`tool ${sanitizeLine(event.name)}: ${event.decision}`)];
      case 'operator.replied':
        return [`person: ${sanitizeText(event.text)}`];
      case 'history.compacted':
        return formatNotice(event);
      case 'run.aborting':
        this.steerableRun = undefined;
        return event.reason === 'interrupt' ? formatNotice(event) : [];
      case 'session.paused':
      case 'session.resumed':
        this.isPaused = event.type === 'session.paused';
        return formatNotice(event);
      case 'run.delayed':
      case 'run.resumed':
        this.draft = undefined;
        return formatNotice(event);
      case 'run.ended':
        this.steerableRun = undefined;
        this.draft = undefined;
        return [];
      default:
        return [];
    }
  }

  private applyReceived(event: EventOf<'message.received'>): string[] {
    const line = this.addMessage(event.messageId, event);
    const label = this.formatMessages([event.messageId]);
    const waitDescription = this.describeWait(event);
    return waitDescription ? [line, formatStatusLine(`${label} ${sanitizeLine(waitDescription)}`)] : [line];
  }

  /** A message that was scheduled before the chat started is printed now, as the context of its answer. */
  private applyDue({ message }: EventOf<'message.due'>): string[] {
    const lines = this.messageNumbers.has(message.id) ? [] : [this.addMessage(message.id, message)];
    return [...lines, formatStatusLine(`${this.formatMessages([message.id])} is due`)];
  }

  /** Numbers the message, and returns its line. */
  private addMessage(id: string, message: MessageContent): string {
    this.messageNumbers.set(id, ++this.lastMessageNumber);
    const author = this.isOwnMessage(id) ? 'you' : formatAuthor(message);
    return `${this.formatMessages([id])} ${author}: ${sanitizeText(message.text)}`;
  }

  private describeWait(event: EventOf<'message.received'>): string | undefined {
    const { mode, opensRun, held, wake, scheduledAt } = event;
    if (scheduledAt) return `is scheduled for ${formatUtcTime(scheduledAt)} UTC`;
    if (!mode || opensRun || wake === false) return undefined;
    if (held) return held;
    if (this.isPaused) return 'waits for a person: the session is paused';
    if (this.steerableRun && canSteerIntoRun(event, this.steerableRun))
      return 'will join the run after its current step';
    return WAIT_DESCRIPTIONS[mode];
  }

  private applySettled({ messageId, status, notice }: EventOf<'message.settled'>): string[] {
    const statusText = `${this.formatMessages([messageId])} ${status}`;
    this.messageNumbers.delete(messageId);
    return [formatStatusLine(notice ? `${statusText}: ${sanitizeText(notice)}` : statusText)];
  }

  private formatMessages(messageIds: string[]): string {
    return messageIds
      .map((id) => (this.messageNumbers.has(id) ? `#${this.messageNumbers.get(id)}` : 'an earlier message'))
      .join(', ');
  }
}

export const formatStatusLine = (text: string): string => `  - ${text}`;

const formatAgentLines = ({ text, attachments = [] }: EventOf<'assistant.message'>): string[] => [
  ...(text.trim() && !isSilentReply(text) ? [`agent: ${sanitizeText(text)}`] : []),
  ...attachments.map(({ id, name = '', size }) => formatStatusLine(`file ${quoteText(name)}, ${size} bytes, id ${id}`)),
];

const formatTaskLine = ({ taskId }: { taskId: string }, text: string): string =>
  formatStatusLine(`task ${sanitizeLine(taskId)} ${text}`);

/** Only a person's name is in brackets, so that no name can imitate an event. */
function formatAuthor({ kind, scheduleId, sender }: MessageContent): string {
  if (!kind) return `[${sanitizeLine(sender?.name ?? sender?.id ?? 'someone')}]`;
  return scheduleId === undefined ? 'event' : `schedule ${sanitizeLine(scheduleId)}`;
}

function formatNotice(event: SessionEvent): string[] {
  const { notice } = describeEvent(event);
  return notice ? [formatStatusLine(sanitizeLine(notice))] : [];
}
