import type { Origin } from './messages/admit-message.js';
import type { Attachment } from './messages/attachment.js';
import type { ChatContext, LineCursor } from './messages/chat-context.js';
import type { FailureCode, FinalStatus, MessageKind, Mode, Route, Sender } from './messages/message.js';
import type { ContextRef } from './messages/private-context.js';
import type { QueueSettings } from './messages/settings.js';
import type { ToolGrant } from './messages/tool-grant.js';
import type { DeliveryEventData } from './outbox/outbox.js';
import type { HistoryEntry } from './projections/history-entry.js';
import type { DelayReason } from './runs/delay-reason.js';
import type { MessageShape, SavedOutcomes } from './runs/repair.js';
import type { Usage } from './runs/usage.js';
import type { Schedule } from './schedules/schedule.js';
import type { WaitingMessage } from './state.js';
import type { TaskInput, TaskResult } from './tasks/background-task.js';
import type { ParentLink } from './tasks/child-session.js';

export interface ToolCall {
  id: string;
  name: string;
  /** The JSON text as the model wrote it, so that the history repeats it byte for byte. */
  arguments: string;
}

export interface ToolResult {
  text: string;
  outcome: 'ok' | 'error' | 'aborted' | 'skipped' | 'unknown' | 'denied';
  /** The files that the call attached for the user. */
  attachments?: Attachment[];
  /** The images that it returned to the model. */
  images?: Attachment[];
}

/** Work that a command asks of the runtime. */
export type CommandTask = { name: 'compact' } | { name: 'review'; instructions?: string };

/** Work that gets its own run, which takes no steering. `call` is a background tool's call, in its child session. */
export type Task = CommandTask | { name: 'call' };

/** A model's reasoning and signatures. Only the client of the model that wrote them can read `data`. */
export interface Reasoning {
  model: string;
  data: unknown;
}

/** `length`: the response was cut at the output token limit. */
export type FinishReason = 'stop' | 'tool-calls' | 'length';

export interface AssistantMessage {
  text: string;
  toolCalls: ToolCall[];
  reasoning?: Reasoning;
  usage?: Usage;
  /** The configured name of the model that answered. */
  model?: string;
  finishReason?: FinishReason;
  /** The fallback model's name, if it was the one that answered. */
  fallback?: string;
}

/** How a message waits. It is fixed on arrival, so replay needs no configuration. */
export interface Queueing extends ChatContext {
  /** Present if it has taken lines of its chat. */
  lineCursor?: LineCursor;
  mode: Mode;
  /** What the model reads, where a command such as `/steer` wrapped it. */
  body?: string;
  debounceMs?: number;
  /** It arrived at an idle session, so it waits only for a worker and for `gatherMs`. */
  opensRun?: true;
  /** How long to wait for the same sender's next message. */
  gatherMs?: number;
  /** It may join a run of another route. */
  anyRoute?: true;
  tools?: ToolGrant;
  task?: Task;
  attachments?: Attachment[];
  /** Its audio attachments are transcribed. Until then neither it nor a later message is taken by a run. */
  hasSpeech?: true;
  /** On arrival, only the retry of a transcribed message has it. */
  transcript?: string;
  /** What its sender is told at once: the run waits for an approval, which may take long. */
  held?: string;
  /** Its sender may not decide approvals. Recorded only with `via`, where it determines the delivered request. */
  cannotApprove?: true;
  /** The agents that its key may use, and so may delegate to. Absent allows all. */
  agents?: readonly string[];
  /** Refers to its private context, or for a task's result to those of the task. */
  contextRefs?: readonly ContextRef[];
  /** The id of the failed message that it retries. */
  retryOf?: string;
  /** With `retryOf`: the first message of the chain of retries, and the run in which `retryOf` failed. */
  retry?: { originalId: string; failedRunId: string };
  /** The id of the message from which it replaced the history. */
  replaces?: string;
  /** Its attachments are those of `replaces`, and are not stored again. */
  reusesAttachments?: true;
  kind?: MessageKind;
  /** It is only context. */
  wake?: false;
  /** It waits outside the queue until then. */
  scheduledAt?: number;
  /** Its agent had no workspace when it was scheduled, so `tools` must not come to include the shell. */
  withoutShell?: true;
  /** It is an event that named no route, and so has the session's latest. */
  inheritsRoute?: true;
  /** The schedule or task whose event it is. */
  scheduleId?: string;
  taskId?: string;
  /** How many events in a row the agent itself has caused, this one included. */
  chainLength?: number;
}

/** The credential that posted a message, if one did. A retry's grant follows from it. */
export type RecordedCaller = 'operator' | 'key' | 'browser';

/** A request is `cancelled` when its run ends first. */
export type Decision = 'approved' | 'denied' | 'expired' | 'cancelled';

export type AbortReason = 'stop' | 'interrupt';

/** An event without its `seq` and `at`. */
export type EventData =
  | ({
      type: 'message.received';
      messageId: string;
      text: string;
      sender?: Sender;
      route?: Route;
      commands?: false;
      /** The bot or webhook through which steerq delivers its reply and notices, if any. */
      via?: string;
      /** The W3C `traceparent` of the span that accepted it, where tracing is on. */
      trace?: string;
      /** On a session's first message, if there are named agents. */
      agent?: string;
      /** On the message that gives the session its tenant. */
      tenant?: string;
      caller?: RecordedCaller;
    } & Partial<Queueing>)
  // It repeats the scheduled message, whose arrival may precede the history's start.
  | { type: 'message.due'; message: Omit<WaitingMessage, 'seq' | 'at'> }
  | { type: 'message.transcribed'; messageId: string; transcript: string; kind?: MessageKind }
  // `until` is the time of the next attempt. At most one of a message's delays has a `notice` for its chat.
  | { type: 'transcription.delayed'; messageId: string; until: number; attemptCount: number; notice?: string }
  | { type: 'message.edited'; messageId: string; text: string; body?: string; kind?: MessageKind }
  | {
      type: 'message.settled';
      messageId: string;
      status: FinalStatus;
      replySeq?: number;
      notice?: string;
      code?: FailureCode;
      /** On a cancelled `interrupt` message: the messages that it superseded in the queue never reach the model. */
      discardsSuperseded?: true;
      /** On a cancelled `interrupt` message: the history entry that closes the request of the run that it aborted. */
      closingText?: string;
    }
  // Offered to a runtime with its own loop, and refused by it. The messages keep waiting until `messages.steered`.
  | { type: 'steering.offered' | 'steering.refused'; runId: string; messageIds: string[]; contextIds?: string[] }
  // `contextIds` are the `recorded` messages that enter the history with them.
  | { type: 'messages.steered'; runId: string; messageIds: string[]; contextIds?: string[]; summary?: string }
  | {
      type: 'run.started';
      runId: string;
      messageIds: string[];
      contextIds?: string[];
      owner: string;
      route?: Route;
      tools?: ToolGrant;
      summary?: string;
      task?: Task;
    }
  | { type: 'run.aborting'; runId: string; reason: AbortReason }
  | {
      type: 'run.delayed';
      runId: string;
      reason: DelayReason;
      /** When the run is resumed at the latest. */
      until: number;
      attemptCount: number;
      /** After this time, any delay but a wait for a turn fails the run. */
      expiresAt?: number;
      /** It waits in its model's queue, which resumes it earlier. */
      queued?: true;
      /** No other delay precedes it since the run's last assistant message. */
      isFirst?: true;
      /** What its chat is told, on at most one of a run's delays. */
      notice?: string;
    }
  | { type: 'run.released'; runId: string }
  | {
      type: 'run.resumed';
      runId: string;
      owner: string;
      cause: 'handover' | 'approval' | 'delay' | 'crash';
      /** The worker has reported that something else caused its crash. */
      attribution?: 'other';
    }
  | {
      type: 'run.ended';
      runId: string;
      outcome: 'completed' | 'aborted' | 'failed';
      reason?: string;
      code?: FailureCode;
      usage?: Usage;
      /** The last model that answered in the run. */
      model?: string;
      /** The history entry that closes its unanswered request. It is stored, so that a history never changes. */
      closingText?: string;
      /** What the model call that was aborted had streamed. It is not part of the history. */
      partialText?: string;
    }
  // The text may derive from a private context, so it is stored beside the log, until the run ends.
  | { type: 'instructions.computed'; runId: string }
  | { type: 'trial.started'; runId: string; alone?: true }
  | { type: 'trial.passed'; runId: string }
  | ({ type: 'assistant.message'; runId: string; attachments?: Attachment[] } & AssistantMessage)
  | { type: 'tool.started'; runId: string; callId: string; name: string }
  // A result that arrived before an earlier call's. It is durable while it waits for its `tool.finished`.
  | { type: 'tool.returned'; runId: string; callId: string; name: string; result: ToolResult }
  | { type: 'tool.finished'; runId: string; callId: string; name: string; result: ToolResult }
  | {
      type: 'approval.requested';
      /** A task's request has `taskId` instead, and its `seq` in the child session as `childRequest`. */
      runId?: string;
      taskId?: string;
      childRequest?: number;
      callId: string;
      name: string;
      args: unknown;
      expiresAt: number;
      route?: Route;
    }
  | {
      type: 'approval.decided';
      runId?: string;
      taskId?: string;
      callId: string;
      name: string;
      /** The `seq` of its `approval.requested`. */
      request: number;
      decision: Decision;
      sender?: Sender;
      reason?: string;
    }
  // The history is now `summary`, then `kept`.
  | { type: 'history.compacted'; runId: string; summary: string; kept: HistoryEntry[]; usage?: Usage; model?: string }
  // The model rejected these files, so the history so far only names them.
  | { type: 'attachments.withheld'; runId: string; attachmentIds: string[] }
  | {
      type: 'history.repaired';
      runId: string;
      /** The model that `shape` and `windowTokens` apply to from now on. */
      model?: string;
      shape?: MessageShape;
      windowTokens?: number;
      /** The history so far loses the reasoning that has this `Reasoning.model`. */
      staleReasoningModel?: string;
      /** The content of these entries is replaced by a note. */
      omittedIndexes?: number[];
      /** What the senders are told with the run's next reply. */
      notice?: string;
    }
  // Precedes a delay, so that the run's next owner repeats no request whose outcome is known.
  | { type: 'requests.recorded'; runId: string; requestOutcomes: SavedOutcomes }
  | { type: 'session.paused' | 'session.resumed'; sender?: Sender }
  | { type: 'operator.replied'; replyId?: string; text: string; messageIds: string[]; sender?: Sender; route?: Route }
  // A model call that left no message, such as Codex's compaction.
  | { type: 'usage.recorded'; runId: string; usage: Usage; model?: string }
  | { type: 'turn.ended'; runId: string }
  | { type: 'settings.changed'; settings: Partial<QueueSettings> }
  | DeliveryEventData
  // `agent` and `tenant` are as on `message.received`, because a schedule can create a session.
  | { type: 'schedule.saved'; schedule: Schedule; agent?: string; tenant?: string }
  | { type: 'schedule.deleted'; scheduleId: string }
  // Without `nextAt`, that was its last occurrence.
  | { type: 'schedule.fired'; scheduleId: string; dueAt: number; nextAt?: number }
  | {
      type: 'task.started';
      runId: string;
      taskId: string;
      callId: string;
      name: string;
      input: TaskInput;
      timeoutMs: number;
      origin: Origin;
    }
  | { type: 'task.running'; taskId: string; expiresAt: number }
  | { type: 'task.progressed'; taskId: string; text: string }
  | {
      type: 'task.steered';
      taskId: string;
      text: string;
      sender?: Sender;
      tools?: ToolGrant;
      agents?: readonly string[];
    }
  | {
      type: 'task.ended';
      taskId: string;
      outcome: TaskResult['outcome'];
      childUsage?: Usage;
      attachments?: Attachment[];
    }
  // The first event of a child session.
  | { type: 'session.linked'; parent: ParentLink }
  | { type: 'relay.completed'; relaySeq: number }
  // An operator has decided that these failed messages and given-up deliveries need no retry.
  | { type: 'failures.dismissed'; messageIds: string[]; deliverySeqs: number[] }
  | { type: 'session.stopped' }
  // See `Rewind`. The message that replaces `messageId` follows.
  | { type: 'history.rewound'; messageId: string; fromSeq: number; messageIds: string[]; leavesOpenRequest?: true }
  | { type: 'history.cleared' };

/** `at` is in milliseconds since the Unix epoch. */
export type SessionEvent = EventData & { seq: number; at: number };

export type EventOf<Type extends SessionEvent['type']> = SessionEvent & { type: Type };

/** A fragment of an `assistant.message` that is being generated. It is streamed and never stored. */
export interface Delta {
  runId: string;
  attempt: number;
  /** The index of its first character in the attempt's text, in UTF-16 code units. */
  offset: number;
  text: string;
}

/** What an event stream carries. */
export type StreamItem = SessionEvent | ({ type: 'delta' } & Delta);
