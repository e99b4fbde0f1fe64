import { decide, type Command } from '../decide.js';
import type { EventOf, SessionEvent } from '../events.js';
import { evolve } from '../evolve.js';
import type { Author } from '../messages/message.js';
import type { InboundMessage, MessagePolicy } from '../messages/receive-message.js';
import type { Retry } from '../messages/retry.js';
import { DEFAULT_SETTINGS } from '../messages/settings.js';
import { MessagePageBuilder, type MessagePage, type MessagePageQuery } from '../projections/message-page.js';
import { Transcript } from '../projections/transcript.js';
import { RewindPlanner, type RewindPlan } from '../rewind/rewind-planner.js';
import { assertRewindable } from '../rewind/rewind.js';
import type { RunStep } from '../runs/run-step.js';
import { INITIAL_STATE, type SessionState } from '../state.js';

export const POLICY: MessagePolicy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: { hasExplicitGrant: true } };

/** A session on the pure rules alone, with a clock that the test moves. */
export class Simulation {
  state = INITIAL_STATE;
  now = 1_000_000;
  readonly log: SessionEvent[] = [];
  /** Each command's events, and the state that they were decided on. */
  readonly commits: { state: SessionState; events: SessionEvent[] }[] = [];
  transcript = new Transcript(0);
  private claimCount = 0;

  applyCommand(command: Command): SessionEvent[] {
    const events = decide(this.state, command, this.now);
    this.commits.push({ state: this.state, events });
    this.state = events.reduce(evolve, this.state);
    this.log.push(...events);
    this.transcript.applyEvents(events);
    if (this.transcript.rewinds !== this.state.rewinds) {
      this.transcript = this.transcript.createRewoundCopy(this.state.historyStartSeq, this.state.rewinds);
      this.transcript.applyEvents(this.log);
    }
    return events;
  }

  /** Its text is also its id, unless one is given. */
  postMessage(
    text: string,
    message: Partial<InboundMessage> = {},
    policy: Partial<MessagePolicy> = {},
  ): SessionEvent[] {
    return this.applyCommand({
      type: 'receive',
      message: { id: text, text, ...message },
      policy: { ...POLICY, ...policy },
    });
  }

  /** The retry of a failed message, as ingestion reads it from the log. */
  createRetry(id: string, policy: Partial<MessagePolicy> = {}): Retry {
    const events = this.log.filter((event) => 'messageId' in event && event.messageId === id);
    const received = events[0] as EventOf<'message.received'>;
    const settled = events.findLast(({ type }) => type === 'message.settled')!;
    const { runId } = this.log.slice(settled.seq).find((event) => event.type === 'run.ended')!;
    const failed = { ...received, failedRunId: runId };
    return { failed, sender: received.sender, via: received.via, policy: { ...POLICY, ...policy } };
  }

  retryMessages(...ids: string[]): SessionEvent[] {
    return this.applyCommand({ type: 'retry', retries: ids.map((id) => this.createRetry(id)) });
  }

  /** Plans a rewind as ingestion does. */
  planRewind(messageId: string, requester: Author = {}): RewindPlan {
    const findReceived = (id: string): EventOf<'message.received'> =>
      this.log.find(
        (event) => event.type === 'message.received' && event.messageId === id,
      ) as EventOf<'message.received'>;
    const target = findReceived(messageId);
    assertRewindable(this.state, target);
    const planner = new RewindPlanner(this.state, target, requester);
    for (const event of this.log.slice(target.seq)) planner.applyEvent(event);
    return planner.createPlan(planner.getEarlierIds().map(findReceived));
  }

  rewindHistory(
    messageId: string,
    text: string,
    requester: Author = {},
    policy?: Partial<MessagePolicy>,
  ): SessionEvent[] {
    return this.postMessage(text, { ...requester, rewind: this.planRewind(messageId, requester) }, policy);
  }

  /** Reads the log backwards, `readSize` events at a time. */
  getMessagePage(query: Partial<MessagePageQuery> = {}, readSize = 5): MessagePage {
    const builder = new MessagePageBuilder(this.state, { limit: 1000, includesEvents: true, ...query });
    while (!builder.isComplete)
      builder.addEarlierEvents(this.log.slice(Math.max(0, builder.cursor - 1 - readSize), builder.cursor - 1));
    builder.addChanges(this.log);
    return builder.createPage();
  }

  claimRun(expiredOwner?: string): SessionEvent[] {
    const claimNumber = ++this.claimCount;
    return this.applyCommand({ type: 'claim', owner: `owner${claimNumber}`, runId: `run${claimNumber}`, expiredOwner });
  }

  simulateCrash(): SessionEvent[] {
    return this.claimRun(this.state.run!.owner);
  }

  applyStep(step: RunStep, owner = this.state.run?.owner ?? 'nobody'): SessionEvent[] {
    return this.applyCommand({ ...step, owner });
  }

  requestToolCalls(...ids: string[]): SessionEvent[] {
    return this.applyStep({
      type: 'recordAssistantMessage',
      text: '',
      toolCalls: ids.map((id) => ({ id, name: 'tool', arguments: '{}' })),
    });
  }

  finishTool(callId: string): SessionEvent[] {
    return this.applyStep({ type: 'finishTool', callId, result: { outcome: 'ok', text: `result ${callId}` } });
  }

  completeTurn(maxTurns = 100): SessionEvent[] {
    return this.applyStep({ type: 'completeTurn', maxTurns });
  }

  sendReply(text = 'reply'): SessionEvent[] {
    return [...this.applyStep({ type: 'recordAssistantMessage', text, toolCalls: [] }), ...this.completeTurn()];
  }

  /** The history's texts, without the header line of user messages. */
  get history(): string[] {
    return this.transcript.entries.map((entry) => {
      if (entry.role === 'tool') return `${entry.callId}: ${entry.result.outcome}`;
      return entry.role === 'user' ? entry.text.slice(entry.text.indexOf('\n') + 1) : entry.text;
    });
  }
}

/** A session whose run has taken the message `A`. */
export function createRunningSession(message?: Partial<InboundMessage>, policy?: Partial<MessagePolicy>): Simulation {
  const session = new Simulation();
  session.postMessage('A', message, policy);
  session.claimRun();
  return session;
}

/** Each event as its type and the fields that tell it from its neighbours. */
export const summarizeEvents = (events: SessionEvent[]): string[] =>
  events.map((event) => {
    const { type, messageId, messageIds, callId, status, outcome, cause } = event as Record<string, unknown>;
    return [type, messageId, messageIds, callId, status, outcome, cause].filter(Boolean).join(' ');
  });
