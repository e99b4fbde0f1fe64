// Durations, derived from the timestamps of events.
import type { EventOf, SessionEvent, ToolResult } from '../events.js';
import type { Usage } from '../runs/usage.js';
import type { SessionState, WaitingMessage } from '../state.js';

export type MessageArrival = Pick<WaitingMessage, 'id' | 'at' | 'mode' | 'trace'>;

/** The messages that an event adds to a run. Each was waiting in `before`, or was received in `commitEvents`. */
export function getTakenMessages(
  { messageIds }: EventOf<'run.started' | 'messages.steered'>,
  before: SessionState,
  commitEvents: readonly SessionEvent[],
): MessageArrival[] {
  const ids = new Set(messageIds);
  const arrivals: MessageArrival[] = before.waiting.filter(({ id }) => ids.has(id));
  for (const event of commitEvents) {
    if (event.type === 'message.received' && ids.has(event.messageId))
      arrivals.push({ id: event.messageId, at: event.at, mode: event.mode!, trace: event.trace });
    if (event.type === 'message.due' && ids.has(event.message.id)) arrivals.push({ ...event.message, at: event.at });
  }
  return arrivals;
}

export interface CompletedModelCall {
  kind: 'model';
  startedAt: number;
  outcome: 'ok' | EventOf<'run.ended'>['outcome'];
  usage?: Usage;
  isFallback?: boolean;
  isCompaction?: true;
}

export interface CompletedToolCall {
  kind: 'tool';
  startedAt: number;
  outcome: ToolResult['outcome'];
  toolName: string;
}

/** A call ends at the time of the event that completes it. */
export type CompletedCall = CompletedModelCall | CompletedToolCall;

/** Derives the model and tool calls of one run from the events that one owner records. */
export class CallTimer {
  private modelStartedAt?: number;
  private toolStartTimes?: Map<string, number>;

  /** Returns the call that `event` completes, if any. A tool call that never started is not one. */
  recordEvent(event: SessionEvent): CompletedCall | undefined {
    switch (event.type) {
      case 'run.started':
      case 'run.resumed':
      case 'turn.ended':
        this.modelStartedAt = event.at;
        return undefined;
      case 'history.compacted': {
        const call = this.completeModelCall({ outcome: 'ok', usage: event.usage, isCompaction: true });
        this.modelStartedAt = event.at;
        return call;
      }
      case 'assistant.message':
        return this.completeModelCall({ outcome: 'ok', usage: event.usage, isFallback: !!event.fallback });
      case 'run.ended': {
        // The event's usage is the sum over the run, so it is not this call's.
        const call = this.completeModelCall({ outcome: event.outcome });
        // A run that is terminated during its tool calls ends its turn in the same commit, so at the same time.
        return event.outcome === 'completed' || call?.startedAt === event.at ? undefined : call;
      }
      case 'tool.started':
        (this.toolStartTimes ??= new Map()).set(event.callId, event.at);
        return undefined;
      case 'tool.returned':
      case 'tool.finished':
        return this.completeToolCall(event);
      default:
        return undefined;
    }
  }

  private completeModelCall(details: Omit<CompletedModelCall, 'kind' | 'startedAt'>): CompletedModelCall | undefined {
    const startedAt = this.modelStartedAt;
    this.modelStartedAt = undefined;
    return startedAt === undefined ? undefined : { kind: 'model', startedAt, ...details };
  }

  private completeToolCall({
    callId,
    name,
    result,
  }: EventOf<'tool.returned' | 'tool.finished'>): CompletedToolCall | undefined {
    const startedAt = this.toolStartTimes?.get(callId);
    this.toolStartTimes?.delete(callId);
    return startedAt === undefined ? undefined : { kind: 'tool', startedAt, outcome: result.outcome, toolName: name };
  }
}
