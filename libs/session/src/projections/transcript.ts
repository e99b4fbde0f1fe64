import type { EventData, EventOf, Queueing, SessionEvent } from '../events.js';
import { formatChatContext, pickChatContext, type ChatContext } from '../messages/chat-context.js';
import { getRewoundIds, type Rewind } from '../rewind/rewind.js';
import { appendTranscript, awaitsTranscript, describeSpeech, isAudio } from '../transcription/speech.js';
import { applyHistoryEdits, isOmittedMessage } from './history-edits.js';
import { getEntryAttachments, type HistoryEntry } from './history-entry.js';
import { createRetryPrompt, RETRY_NOTE } from './retry-prompt.js';

type PendingMessage = Pick<EventOf<'message.received'>, 'text' | 'sender' | 'route' | 'at'> &
  Pick<
    Queueing,
    'body' | 'attachments' | 'retry' | 'kind' | 'scheduleId' | 'taskId' | 'chainLength' | 'hasSpeech' | 'transcript'
  > &
  ChatContext & {
    messageId?: string;
    seq?: number;
    /** It was transcribed after it arrived, so no earlier entry has its transcript. */
    hasNewTranscript?: true;
  };

const SYSTEM_AUTHOR = 'a system, not a person';
/** An agent writes a reminder's or a delegation's text, and a person may have dictated it. */
const AGENT_AUTHOR = 'an agent, which may be repeating what a person said';

const HEADER_PATTERN = /\[(?=\s*message-from)/gi;
export const escapeMessageHeader = (text: string): string => text.replace(HEADER_PATTERN, '(');

function getModelAttachments({ attachments, hasSpeech }: PendingMessage): PendingMessage['attachments'] {
  if (!hasSpeech) return attachments;
  const files = attachments?.filter((attachment) => !isAudio(attachment));
  return files?.length ? files : undefined;
}

/** Only steerq can write the header: its opening bracket is escaped everywhere else. */
export function createUserEntry(message: PendingMessage): HistoryEntry & { role: 'user' } {
  const { text, body, sender, route, at, kind, scheduleId, taskId, chainLength, transcript } = message;
  const attachments = getModelAttachments(message);
  const eventAuthor = chainLength && !taskId ? AGENT_AUTHOR : SYSTEM_AUTHOR;
  const author = kind === 'event' ? { kind, author: eventAuthor, scheduleId, taskId, for: sender } : { sender };
  const origin = JSON.stringify({
    ...author,
    route,
    at: new Date(at).toISOString(),
    attachments,
    voiceNote: describeSpeech(body ?? text, message),
    ...formatChatContext(message),
  });
  return {
    role: 'user',
    text: `[message-from ${escapeMessageHeader(origin)}]\n${escapeMessageHeader(appendTranscript(body ?? text, transcript))}`,
    ...(attachments && { attachments }),
  };
}

/** Messages and the context that enters the history with them, in order of arrival. */
export const mergeContext = <Item extends { seq?: number }>(messages: Item[], context: Item[]): Item[] =>
  context.length === 0 ? messages : [...context, ...messages].sort((a, b) => a.seq! - b.seq!);

const SUMMARY_PREFIX = 'The conversation so far was replaced by this summary of it:';
const OPERATOR_REPLY_PREFIX = 'A person took over and sent this reply in your place:';

const createSummaryEntry = (summary: string, at: number): HistoryEntry =>
  createUserEntry({ text: `${SUMMARY_PREFIX}\n${summary}`, at });

const isSummaryEntry = (entry: HistoryEntry): boolean =>
  entry.role === 'user' && !entry.messageId && entry.text.includes(`]\n${SUMMARY_PREFIX}\n`);

/** An entry without some of its files. */
export function excludeAttachments(entry: HistoryEntry, ids: string[]): HistoryEntry {
  const files = getEntryAttachments(entry);
  if (entry.role === 'assistant' || !files?.some(({ id }) => ids.includes(id))) return entry;
  const note = `\n\n[Not all of these files could be shown to you. Say so if it matters.]`;
  const keptFiles = files.filter(({ id }) => !ids.includes(id));
  return entry.role === 'user'
    ? { ...entry, text: entry.text + note, attachments: keptFiles }
    : { ...entry, result: { ...entry.result, text: entry.result.text + note, images: keptFiles } };
}

export type RewriteEvent = Extract<
  EventData,
  { type: 'history.compacted' | 'attachments.withheld' | 'history.repaired' }
>;

/** The history after an event that changes its existing entries. */
export function rewriteHistory(entries: readonly HistoryEntry[], event: RewriteEvent, at: number): HistoryEntry[] {
  switch (event.type) {
    case 'history.compacted':
      return [createSummaryEntry(event.summary, at), ...event.kept];
    case 'attachments.withheld':
      return entries.map((entry) => excludeAttachments(entry, event.attachmentIds));
    case 'history.repaired':
      return applyHistoryEdits(entries, event);
  }
}

/** The state of a fold after the event `seq`, at which no message was pending. */
interface Checkpoint {
  seq: number;
  entryCount: number;
  charCount: number;
  runId?: string;
}

/** The first `seq` that the two lists may treat differently. */
function findFirstChangedSeq(before: readonly Rewind[] = [], after: readonly Rewind[] = []): number {
  let index = 0;
  while (index < before.length && before[index]!.toSeq === after[index]?.toSeq) index++;
  return Math.min(before[index]?.fromSeq ?? Infinity, after[index]?.fromSeq ?? Infinity);
}

/**
 * The model's history, folded from the events after `seq`. It grows only at its end, until it is cleared or compacted.
 * It skips what `rewinds` made void, so a further rewind needs `createRewoundCopy`.
 * A fold that starts before a compaction can see messages whose arrival it missed; the compaction includes those.
 */
export class Transcript {
  entries: HistoryEntry[] = [];
  /** The length of all the entries' text. */
  charCount = 0;
  private readonly pendingMessages = new Map<string, PendingMessage>();
  /** Superseded before any run took them. They are context for the next run. */
  private supersededMessages: PendingMessage[] = [];
  /** A run that was aborted by `/new` or a rewind still logs its last results, which belong to the old history. */
  private runId?: string;
  private readonly rewoundIds: Set<string>;
  private readonly rewindEndBySeq: Map<number, number>;
  private readonly startSeq: number;
  /** In order, since the existing entries last changed. */
  private checkpoints: Checkpoint[] = [];

  constructor(
    public seq: number,
    readonly rewinds?: readonly Rewind[],
  ) {
    this.startSeq = seq;
    this.rewoundIds = getRewoundIds(rewinds);
    this.rewindEndBySeq = new Map(rewinds?.map(({ fromSeq, toSeq }) => [fromSeq, toSeq]));
  }

  /** A fold under `rewinds` that continues from the last checkpoint which they leave intact, if there is one. */
  createRewoundCopy(historyStartSeq: number, rewinds?: readonly Rewind[]): Transcript {
    const changedSeq = findFirstChangedSeq(this.rewinds, rewinds);
    const index = this.checkpoints.findLastIndex(({ seq }) => seq < changedSeq);
    const checkpoint = this.checkpoints[index];
    if (!checkpoint || historyStartSeq < this.startSeq || historyStartSeq > checkpoint.seq)
      return new Transcript(historyStartSeq, rewinds);

    const copy = new Transcript(this.startSeq, rewinds);
    copy.seq = checkpoint.seq;
    copy.entries = this.entries.slice(0, checkpoint.entryCount);
    copy.charCount = checkpoint.charCount;
    copy.runId = checkpoint.runId;
    copy.checkpoints = this.checkpoints.slice(0, index);
    return copy;
  }

  /** Applies the next events, and ignores duplicates and any that follow a gap. */
  applyEvents(events: readonly SessionEvent[]): void {
    for (const event of events) {
      if (event.seq !== this.seq + 1) continue;
      if (event.type === 'message.received') this.saveCheckpoint();
      this.seq = event.seq;
      this.applyEvent(event);
      const rewindEnd = this.rewinds && this.rewindEndBySeq.get(event.seq);
      if (!rewindEnd || rewindEnd === event.seq) continue;
      this.seq = rewindEnd;
      this.runId = undefined;
    }
  }

  private applyEvent(event: SessionEvent): void {
    switch (event.type) {
      case 'message.received':
        if (!event.task && !event.scheduledAt) this.pendingMessages.set(event.messageId, event);
        break;
      case 'message.due':
        this.pendingMessages.set(event.message.id, {
          ...event.message,
          messageId: event.message.id,
          seq: event.seq,
          at: event.at,
        });
        break;
      case 'message.edited': {
        const message = this.pendingMessages.get(event.messageId);
        if (message) this.pendingMessages.set(event.messageId, { ...message, text: event.text, body: event.body });
        break;
      }
      case 'message.transcribed': {
        const { messageId, transcript } = event;
        const message = this.pendingMessages.get(messageId);
        if (message) this.pendingMessages.set(messageId, { ...message, transcript, hasNewTranscript: true });
        break;
      }
      case 'message.settled': {
        const message = this.isKeptAsContext(event) ? undefined : this.takeMessage(event.messageId);
        // A voice note is superseded late, when its transcript arrives.
        if (message && event.status === 'superseded')
          this.supersededMessages = mergeContext([message], this.supersededMessages);
        if (event.discardsSuperseded) this.supersededMessages = [];
        this.addClosingEntry(event.closingText);
        break;
      }
      case 'run.ended':
        this.addClosingEntry(event.closingText);
        break;
      case 'run.started':
      case 'messages.steered':
        this.runId = event.runId;
        if ('task' in event && event.task) break;
        if (event.summary) this.addEntry(createUserEntry({ text: event.summary, at: event.at }));
        if (event.type === 'run.started') this.addUserEntries(this.supersededMessages.splice(0));
        this.addUserEntries(
          mergeContext(this.takeMessages(event.messageIds), this.takeMessages(event.contextIds ?? [])),
        );
        break;
      case 'operator.replied': {
        const { text, sender, route, at, messageIds } = event;
        this.addUserEntries([...this.supersededMessages.splice(0), ...this.takeMessages(messageIds)]);
        if (!this.rewindEndBySeq.has(event.seq))
          this.addEntry(createUserEntry({ text: `${OPERATOR_REPLY_PREFIX}\n${text}`, sender, route, at }));
        break;
      }
      case 'history.compacted':
      case 'attachments.withheld':
      case 'history.repaired':
        if (event.type === 'history.compacted') this.runId = event.runId;
        this.replaceEntries(rewriteHistory(this.entries, event, event.at));
        break;
      case 'assistant.message':
        if (event.runId !== this.runId) break;
        this.addEntry({ role: 'assistant', text: event.text, toolCalls: event.toolCalls, reasoning: event.reasoning });
        break;
      case 'tool.finished':
        if (event.runId !== this.runId) break;
        this.addEntry({ role: 'tool', callId: event.callId, name: event.name, result: event.result });
        break;
      case 'session.stopped':
        this.supersededMessages = [];
        break;
      case 'history.cleared':
        this.replaceEntries([]);
        this.supersededMessages = [];
        this.runId = undefined;
        break;
    }
  }

  private saveCheckpoint(): void {
    const { seq, entries, charCount, runId, pendingMessages, supersededMessages } = this;
    if (pendingMessages.size === 0 && supersededMessages.length === 0)
      this.checkpoints.push({ seq, entryCount: entries.length, charCount, runId });
  }

  private isKeptAsContext({ messageId, status }: EventOf<'message.settled'>): boolean {
    return (
      status === 'recorded' || (status === 'failed' && awaitsTranscript(this.pendingMessages.get(messageId) ?? {}))
    );
  }

  private replaceEntries(entries: HistoryEntry[]): void {
    this.entries = [];
    this.charCount = 0;
    this.checkpoints = [];
    for (const entry of entries) this.addEntry(entry);
  }

  private addEntry(entry: HistoryEntry): void {
    this.entries.push(entry);
    this.charCount += (entry.role === 'tool' ? entry.result : entry).text.length;
  }

  private addClosingEntry(text?: string): void {
    if (text) this.addEntry({ role: 'assistant', text, toolCalls: [], isClosing: true });
  }

  private addUserEntries(messages: PendingMessage[]): void {
    for (const message of messages)
      this.addEntry({ ...this.createMessageEntry(message), messageId: message.messageId });
  }

  /** It is decided when a run takes the retry, because the history may lose the request while the retry waits. */
  private createMessageEntry(message: PendingMessage): HistoryEntry & { role: 'user' } {
    if (!message.retry) return createUserEntry(message);
    const { originalId } = message.retry;
    if (message.hasNewTranscript ?? awaitsTranscript(message)) return { ...createUserEntry(message), originalId };
    const prompt = createRetryPrompt(this.entries, originalId);
    const noContent = { ...pickChatContext({}), attachments: undefined, hasSpeech: undefined, transcript: undefined };
    if (prompt) return createUserEntry({ ...message, ...noContent, body: prompt });

    const entry = createUserEntry(message);
    const isRewritten = this.entries.some((other) => isSummaryEntry(other) || isOmittedMessage(other));
    return { ...entry, text: isRewritten ? `${entry.text}\n\n${RETRY_NOTE}` : entry.text, originalId };
  }

  private takeMessages(messageIds: string[]): PendingMessage[] {
    return messageIds.flatMap((id) => this.takeMessage(id) ?? []);
  }

  private takeMessage(messageId: string): PendingMessage | undefined {
    const message = this.pendingMessages.get(messageId);
    this.pendingMessages.delete(messageId);
    return this.rewoundIds.has(messageId) ? undefined : message;
  }
}
