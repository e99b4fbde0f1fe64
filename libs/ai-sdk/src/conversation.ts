// Folds a session's events into assistant messages. A run is one message, and a new one after each steering message.
import type { DeltaEvent, EventOf } from '#libs/client';
import { formatApprovalId } from './approvals.js';
import { getEventReplyId, getPageId, getReplyId, isStopId } from './message-ids.js';
import {
  appendNotice,
  applyDecision,
  applyResult,
  createFileParts,
  createNoticePart,
  createOperatorReply,
  createReply,
  createSteeringPart,
  createTextParts,
  createToolPart,
  createUserMessage,
  isToolPart,
  parseToolInput,
} from './parts.js';
import type { Notice, Part, Reply, SteerqUIMessage, StreamItem, ToolPart } from './types.js';

const NO_REPLY = 'NO_REPLY';
const DELAY_TEXTS: Record<EventOf<'run.delayed'>['reason'], string> = {
  'model-unavailable': 'The answer is delayed, because the model is unavailable.',
  'rate-limit': 'The answer is delayed, because the model is at its rate limit.',
  'tools-unavailable': "The answer is delayed, because some of the agent's tools are unavailable.",
};

interface PartLocation {
  replyId: string;
  toolCallId: string;
}

interface Run {
  id: string;
  replyId: string;
  messageIds: Set<string>;
  callsById: Map<string, PartLocation>;
  /** The streaming text or a delay's notice. The model's next output replaces it. */
  provisionalPart?: Part;
  draft?: { attempt: number; text: string };
}

/** A scheduled message arrives when it is due, as in a history page. Any other item is returned unchanged. */
export function convertDueEvent(item: StreamItem): StreamItem {
  if (item.type !== 'message.due') return item;
  const { message, seq, at } = item;
  return { ...message, type: 'message.received', messageId: message.id, seq, at, scheduledAt: undefined };
}

export class Conversation {
  /** The page ids of the user messages that the page shows. Any other one that joins a run becomes a part. */
  readonly shownIds = new Set<string>();
  /** The notice of the latest message to be settled, if it failed. */
  failure?: Notice;
  /** `session.stopped` has followed the latest message. */
  isStopped = false;
  /** The `seq` of the latest `assistant.message`. It has the text of every delta that precedes it. */
  answerSeq = 0;
  private readonly repliesById = new Map<string, Reply>();
  private readonly changedIds = new Set<string>();
  /** The value is absent for an event from a system. */
  private readonly waitingById = new Map<string, SteerqUIMessage | undefined>();
  private readonly approvalsBySeq = new Map<number, PartLocation & { isTask: boolean }>();
  private run?: Run;

  /** It takes the events after `seq`. Those of a run that started earlier are ignored until a message joins it. */
  constructor(public seq: number) {}

  /** Whether more output is due without any action of the user. */
  get isBusy(): boolean {
    if (this.approvalsBySeq.values().some(({ isTask }) => !isTask)) return false;
    return this.run !== undefined || this.waitingById.size > 0;
  }

  get isFinished(): boolean {
    return !this.isBusy && this.approvalsBySeq.size === 0;
  }

  /** For a message that arrived before the first event. */
  addWaitingMessage(messageId: string): void {
    if (!this.waitingById.has(messageId)) this.waitingById.set(messageId, undefined);
  }

  /** Makes `takeChangedReplies` return a reply again. Returns false if there is none with that id. */
  markChanged(replyId: string): boolean {
    if (this.repliesById.has(replyId)) this.changedIds.add(replyId);
    return this.repliesById.has(replyId);
  }

  markUnfinishedChanged(): void {
    for (const id of this.getUnfinishedIds()) this.markChanged(id);
  }

  get hasChanges(): boolean {
    return this.changedIds.size > 0;
  }

  /** The replies that have changed since the last call, oldest first. Those that cannot change again are released. */
  takeChangedReplies(): Reply[] {
    const replies = this.repliesById
      .values()
      .filter(({ id }) => this.changedIds.has(id))
      .toArray();
    const unfinishedIds = this.getUnfinishedIds();
    for (const id of this.repliesById.keys()) if (!unfinishedIds.has(id)) this.repliesById.delete(id);
    this.changedIds.clear();
    return replies;
  }

  /** `item` is a result of `convertDueEvent`. An event that it has already taken is ignored. */
  applyItem(item: StreamItem): void {
    if (item.type !== 'delta') {
      if (item.seq <= this.seq) return;
      this.seq = item.seq;
    }
    switch (item.type) {
      case 'message.received':
        return this.receiveMessage(item);
      case 'message.settled':
        return this.settleMessage(item);
      case 'run.started':
      case 'messages.steered':
        return this.takeMessages(item);
      case 'operator.replied':
        return this.saveReply(createOperatorReply(getEventReplyId(item.seq), item));
      case 'approval.requested':
        return this.requestApproval(item);
      case 'approval.decided':
        return this.decideApproval(item);
      case 'history.rewound':
        return this.rewindHistory(item);
      case 'session.stopped':
        this.isStopped = true;
        return;
      default:
        if (this.run && 'runId' in item && item.runId === this.run.id) this.applyRunItem(this.run, item);
    }
  }

  /** A task's request has a message of its own, because the call that started the task already has its result. */
  requestApproval(request: Pick<EventOf<'approval.requested'>, 'seq' | 'runId' | 'callId' | 'name' | 'args'>): void {
    const { seq, runId, callId, name, args } = request;
    if (this.approvalsBySeq.has(seq)) return;
    const isTask = runId === undefined;
    const location = isTask ? { replyId: getEventReplyId(seq), toolCallId: callId } : this.run?.callsById.get(callId);
    if (!location) return;
    if (isTask) this.saveReply({ ...createReply(location.replyId, seq), parts: [createToolPart(callId, name, args)] });
    this.approvalsBySeq.set(seq, { ...location, isTask });
    const approval = { id: formatApprovalId(seq, callId) };
    this.updateToolPart(location, (part) => ({ ...part, state: 'approval-requested', approval }) as ToolPart);
  }

  private decideApproval({ request, decision }: EventOf<'approval.decided'>): void {
    const approval = this.approvalsBySeq.get(request);
    if (!approval) return;
    this.approvalsBySeq.delete(request);
    this.updateToolPart(approval, (part) => {
      const decided = applyDecision(part, decision);
      // The result of a task's call is in the task's own session.
      return approval.isTask ? applyResult(decided, { outcome: decision === 'approved' ? 'ok' : 'skipped' }) : decided;
    });
  }

  private receiveMessage(event: EventOf<'message.received'>): void {
    const { messageId, seq, kind, mode, held, scheduledAt } = event;
    this.isStopped = false;
    if (scheduledAt) return;
    this.waitingById.set(messageId, kind ? undefined : createUserMessage(messageId, event));
    if (kind || !this.shownIds.has(getPageId(messageId))) return;
    if (held) this.addNotice(getReplyId(messageId), seq, { text: held });
    // The SDK appends messages, so an empty reply keeps the answer ahead of the user's later messages.
    else if (mode === 'followup' && this.run) this.saveReply(createReply(getReplyId(messageId), seq));
  }

  private settleMessage({ messageId, seq, status, notice: text, code }: EventOf<'message.settled'>): void {
    const isWaiting = this.waitingById.delete(messageId);
    const run = this.run?.messageIds.has(messageId) ? this.run : undefined;
    if (!isWaiting && !run) return;
    const notice = text === undefined ? undefined : { text, code };
    this.failure = status === 'failed' ? notice : undefined;
    if (!notice) return;
    if (run) return this.addNotice(run.replyId, seq, notice);
    // The Stop button's notice is shown only if it explains why nothing was stopped.
    const isShown = isStopId(messageId) ? !this.isStopped : this.shownIds.has(getPageId(messageId));
    if (isShown) this.addNotice(getReplyId(messageId), seq, notice);
  }

  private takeMessages({ type, seq, runId, messageIds }: EventOf<'run.started' | 'messages.steered'>): void {
    const isSteered = type === 'messages.steered';
    const lastId = messageIds.at(-1);
    if (isSteered && lastId === undefined) return;
    const replyId = lastId === undefined ? getEventReplyId(seq) : getReplyId(lastId);
    if (this.run) this.replaceProvisionalPart(this.run, []);
    if (this.run?.id !== runId) this.run = { id: runId, replyId, messageIds: new Set(), callsById: new Map() };
    this.run.replyId = replyId;

    const steeringParts: Part[] = [];
    for (const id of messageIds) {
      const message = this.waitingById.get(id);
      if (isSteered && message && !this.shownIds.has(message.id)) steeringParts.push(createSteeringPart(message));
      this.waitingById.delete(id);
      this.run.messageIds.add(id);
    }
    this.saveReply({ ...createReply(replyId, seq, isSteered), parts: steeringParts });
  }

  private applyRunItem(run: Run, item: StreamItem): void {
    switch (item.type) {
      case 'delta':
        return this.applyDelta(run, item);
      case 'assistant.message':
        return this.applyAssistantMessage(run, item);
      case 'tool.finished': {
        const location = run.callsById.get(item.callId);
        run.callsById.delete(item.callId);
        if (location) this.updateToolPart(location, (part) => applyResult(part, item.result));
        return;
      }
      case 'run.delayed':
        return this.setProvisionalPart(run, createNoticePart({ text: DELAY_TEXTS[item.reason] }));
      case 'run.ended': {
        const streamedText = run.provisionalPart?.type === 'text' ? run.provisionalPart.text : '';
        const text = item.outcome === 'aborted' ? (item.partialText ?? streamedText) : '';
        this.replaceProvisionalPart(run, createTextParts(text));
        this.run = undefined;
      }
    }
  }

  private applyDelta(run: Run, { attempt, offset, text }: DeltaEvent): void {
    const prefix = run.draft?.attempt === attempt ? run.draft.text.slice(0, offset) : '';
    run.draft = { attempt, text: prefix + text };
    this.setProvisionalPart(run, { type: 'text', text: run.draft.text, state: 'streaming' });
  }

  private applyAssistantMessage(run: Run, { seq, text, toolCalls, attachments }: EventOf<'assistant.message'>): void {
    const { replyId } = run;
    this.answerSeq = seq;
    const usedIds = new Set(
      this.repliesById
        .get(replyId)!
        .parts.filter(isToolPart)
        .map((part) => part.toolCallId),
    );
    const toolParts = toolCalls.map((call) => {
      // The SDK would merge two parts with the same id.
      const toolCallId = usedIds.has(call.id) ? `${call.id}:${seq}` : call.id;
      run.callsById.set(call.id, { replyId, toolCallId });
      return createToolPart(toolCallId, call.name, parseToolInput(call.arguments));
    });
    const textParts = createTextParts(text.trim() === NO_REPLY ? '' : text);
    this.replaceProvisionalPart(run, [...textParts, ...toolParts, ...createFileParts(attachments)]);
    run.draft = undefined;
  }

  private rewindHistory({ seq, fromSeq, messageIds }: EventOf<'history.rewound'>): void {
    const voidIds = new Set(messageIds.map(getReplyId));
    for (const { id, metadata } of this.repliesById.values()) {
      if (!voidIds.has(id) && metadata.seq < fromSeq) continue;
      this.repliesById.delete(id);
      this.changedIds.delete(id);
    }
    for (const [request, { replyId }] of this.approvalsBySeq)
      if (!this.repliesById.has(replyId)) this.approvalsBySeq.delete(request);
    // If only waiting messages were replaced, the run continues.
    if (fromSeq < seq) this.run = undefined;
  }

  private getUnfinishedIds(): Set<string> {
    const locations = [...this.approvalsBySeq.values(), ...(this.run?.callsById.values() ?? [])];
    const ids = new Set([...locations.map(({ replyId }) => replyId), ...this.waitingById.keys().map(getReplyId)]);
    return this.run ? ids.add(this.run.replyId) : ids;
  }

  private setProvisionalPart(run: Run, part: Part): void {
    this.replaceProvisionalPart(run, [part]);
    run.provisionalPart = part;
  }

  private replaceProvisionalPart(run: Run, replacement: Part[]): void {
    const { provisionalPart, replyId } = run;
    if (!provisionalPart && replacement.length === 0) return;
    run.provisionalPart = undefined;
    this.updateParts(replyId, (parts) => {
      if (provisionalPart) return parts.toSpliced(parts.lastIndexOf(provisionalPart), 1, ...replacement);
      // The notice of an aborted run arrives before its partial text, and is shown after it.
      return parts.toSpliced(parts.findLastIndex(({ type }) => type !== 'data-notice') + 1, 0, ...replacement);
    });
  }

  private addNotice(replyId: string, seq: number, notice: Notice): void {
    const reply = this.repliesById.get(replyId) ?? createReply(replyId, seq);
    this.saveReply({ ...reply, parts: appendNotice(reply.parts, notice) });
  }

  private updateToolPart({ replyId, toolCallId }: PartLocation, update: (part: ToolPart) => ToolPart): void {
    this.updateParts(replyId, (parts) =>
      parts.map((part) => (isToolPart(part) && part.toolCallId === toolCallId ? update(part) : part)),
    );
  }

  private updateParts(replyId: string, update: (parts: Part[]) => Part[]): void {
    const reply = this.repliesById.get(replyId)!;
    this.saveReply({ ...reply, parts: update(reply.parts) });
  }

  private saveReply(reply: Reply): void {
    this.repliesById.set(reply.id, reply);
    this.changedIds.add(reply.id);
  }
}
