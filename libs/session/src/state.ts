import type { AbortReason, Decision, Queueing, Task, ToolCall, ToolResult } from './events.js';
import type { LineCursor } from './messages/chat-context.js';
import type { FinalStatus, Route, Sender, Status } from './messages/message.js';
import type { OpenFailure } from './messages/open-failures.js';
import type { ReplyFile } from './messages/reply-files.js';
import type { QueueSettings } from './messages/settings.js';
import type { Summary } from './messages/summary.js';
import type { ToolGrant } from './messages/tool-grant.js';
import type { Outbox } from './outbox/outbox.js';
import type { Rewind } from './rewind/rewind.js';
import type { Suspicion, TrialStatus } from './runs/crash-suspicion.js';
import type { Delay } from './runs/delay.js';
import type { ModelProfile, SavedOutcomes } from './runs/repair.js';
import type { TimeSpent } from './runs/time-spent.js';
import type { SessionUsage, Usage } from './runs/usage.js';
import type { Schedule } from './schedules/schedule.js';
import type { BackgroundTask } from './tasks/background-task.js';
import type { ParentLink } from './tasks/child-session.js';
import type { Relay } from './tasks/relay.js';
import type { TranscriptionDelay } from './transcription/transcription.js';

export interface WaitingMessage extends Omit<Queueing, 'body' | 'debounceMs'> {
  id: string;
  seq: number;
  at: number;
  text: string;
  /** What the model will read, if that is not all of `text`. */
  body?: string;
  sender?: Sender;
  route?: Route;
  commands?: false;
  via?: string;
  trace?: string;
  /** It has been offered to the runtime, which may still accept it, so only `/stop` removes or changes it. */
  offered?: true;
  transcriptionDelay?: TranscriptionDelay;
}

export type ActiveMessage = Pick<
  WaitingMessage,
  'id' | 'sender' | 'route' | 'via' | 'cannotApprove' | 'agents' | 'kind' | 'contextRefs'
> & {
  /** Its `platformId`, if it is from a group. */
  groupMessageId?: string;
};

/** A call that has no `tool.finished` yet. */
export interface OpenCall extends ToolCall {
  started?: true;
  returned?: ToolResult;
}

/** A request for a person's approval. `seq` is that of its event. */
export interface Approval {
  seq: number;
  callId: string;
  name: string;
  args: unknown;
  expiresAt: number;
  decision?: Decision;
  reason?: string;
  /** Present if a task's child session asks. `childRequest` is its `seq` there. */
  taskId?: string;
  childRequest?: number;
}

export interface RunState {
  id: string;
  startedAt: number;
  /** The `seq` of its `run.started`. */
  startSeq: number;
  /** Unique to one claim of the run. Absent while the run is released: see `Suspension`. */
  owner?: string;
  route?: Route;
  /** Set once it has taken a message of its own route that steerq delivers to. */
  via?: string;
  /** The `traceparent` of the first traced message that it took. */
  trace?: string;
  /** The platform's id of the chat message that shows its unfinished text. */
  preview?: string;
  tools?: ToolGrant;
  task?: Task;
  unanswered: readonly ActiveMessage[];
  /** The least `chainLength` of the messages that it took last. */
  chainLength?: number;
  /** Turns since the last reply. */
  turnCount: number;
  /** Present from an assistant message to its boundary, in call order. */
  openCalls?: readonly OpenCall[];
  /** Each is kept until its call has a result. */
  approvals?: readonly Approval[];
  /** The event after which the current model call began. */
  stepSeq: number;
  abortReason?: AbortReason;
  /** A rewind has aborted it, and replaced what it added to the history. */
  isRewound?: true;
  delay?: Delay;
  hasDelayNotice?: true;
  hasInstructions?: true;
  /** Since the last assistant message. */
  requestOutcomes?: SavedOutcomes;
  /** Tells the senders, with the next reply, that content was left out. */
  omissionNotice?: string;
  resumeCount: number;
  timeSpent: TimeSpent;
  suspicion?: Suspicion;
  /** Its latest trial under the current owner. */
  trial?: TrialStatus;
  usage?: Usage;
  /** The last model that answered. */
  model?: string;
}

/**
 * The version of `SessionState` in stored snapshots. Increment it whenever the state's shape or `evolve` changes:
 * a snapshot of another version is ignored, and the state is rebuilt from the log.
 */
export const STATE_VERSION = 21;

/** The fold of a session's log. It is plain JSON and never changed in place. */
export interface SessionState {
  seq: number;
  settings: Partial<QueueSettings>;
  waiting: readonly WaitingMessage[];
  /** The `recorded` messages that have not entered the history yet. */
  context?: readonly WaitingMessage[];
  /** The messages whose `scheduledAt` has not come. */
  scheduled?: readonly WaitingMessage[];
  schedules?: readonly Schedule[];
  /** Those that have not ended. */
  tasks?: readonly BackgroundTask[];
  /** It has started a task, so it may have child sessions. */
  hasChildren?: true;
  parent?: ParentLink;
  /** The commands for its children and its parent that have not been sent. */
  relays?: readonly Relay[];
  summaries: readonly Summary[];
  run?: RunState;
  /** How many runs have started. */
  runCount?: number;
  idleSince: number;
  /** The last `followup` or `collect` message's arrival and window. */
  debounce: { from: number; ms: number };
  /** The model's history is made of the events after this one. */
  historyStartSeq: number;
  /** Those since the history was last cleared, so that a rewind can undo them. */
  compactions?: readonly { seq: number; previousStartSeq: number }[];
  /** Disjoint, and in order. */
  rewinds?: readonly Rewind[];
  /** The last event at which a person's message entered or left the history. */
  lastInputSeq?: number;
  /** The history has user messages that neither a reply nor a closing entry follows. */
  hasOpenRequest?: true;
  /** The id of the first run since the history was last cleared. A compaction keeps it. */
  historyId?: string;
  /** Absent until a message arrives whose answer steerq delivers. */
  outbox?: Outbox;
  /** Present while an operator answers in place of the agent. No run starts or takes steering. */
  paused?: { replyIds: readonly string[] };
  /** The latest failure of a run or of one of its messages, where a search for failed messages starts. */
  lastFailure?: { seq: number; at: number };
  /** The failed messages that are not resolved, oldest first. Never empty. */
  failures?: readonly OpenFailure[];
  /** That of the latest message that had one, other than a retry or an event. */
  latestSender?: Pick<Sender, 'id' | 'name'>;
  /** Where the last reply went. */
  lastRoute?: Route;
  /** That of the latest message that had one, and that no timer or task has queued. */
  latestRoute?: Route;
  lineCursors?: readonly LineCursor[];
  /** The files that tools have attached and no reply has taken yet. */
  replyFiles?: readonly ReplyFile[];
  /** The size of the attachments stored since the history was last cleared. */
  attachmentBytes?: number;
  /** It has stored a private context or computed instructions at some time. */
  usesPrivateValues?: true;
  /** Absent until the first message. */
  agent?: string;
  /** Read it with `getTenant`. */
  tenant?: string;
  usage?: SessionUsage;
  /** The history's size in tokens at its last assistant message, if the provider reported it. */
  contextTokens?: number;
  /** By model. A compaction keeps them. */
  modelProfiles?: Record<string, ModelProfile>;
}

/** The state at the log's head, from which a reader with the same `STATE_VERSION` continues with `evolve`. */
export interface SessionSnapshot {
  version: number;
  state: SessionState;
  /** The configured settings, which `state.settings` overrides. */
  defaults: QueueSettings;
}

/** It names every field, so that all states share one hidden class, which V8 copies and reads several times faster. */
export const INITIAL_STATE: SessionState = {
  seq: 0,
  settings: {},
  waiting: [],
  summaries: [],
  idleSince: 0,
  debounce: { from: 0, ms: 0 },
  historyStartSeq: 0,
  context: undefined,
  scheduled: undefined,
  schedules: undefined,
  tasks: undefined,
  hasChildren: undefined,
  parent: undefined,
  relays: undefined,
  run: undefined,
  runCount: undefined,
  compactions: undefined,
  rewinds: undefined,
  lastInputSeq: undefined,
  hasOpenRequest: undefined,
  historyId: undefined,
  outbox: undefined,
  paused: undefined,
  lastFailure: undefined,
  failures: undefined,
  latestSender: undefined,
  lastRoute: undefined,
  latestRoute: undefined,
  lineCursors: undefined,
  replyFiles: undefined,
  attachmentBytes: undefined,
  usesPrivateValues: undefined,
  agent: undefined,
  tenant: undefined,
  usage: undefined,
  contextTokens: undefined,
  modelProfiles: undefined,
} satisfies Record<keyof SessionState, unknown>;

/** As `INITIAL_STATE`, for a run. */
export const INITIAL_RUN: RunState = {
  id: '',
  startedAt: 0,
  startSeq: 0,
  stepSeq: 0,
  unanswered: [],
  turnCount: 0,
  resumeCount: 0,
  timeSpent: { ms: 0, at: 0 },
  owner: undefined,
  route: undefined,
  via: undefined,
  trace: undefined,
  preview: undefined,
  tools: undefined,
  task: undefined,
  chainLength: undefined,
  openCalls: undefined,
  approvals: undefined,
  abortReason: undefined,
  isRewound: undefined,
  delay: undefined,
  hasDelayNotice: undefined,
  hasInstructions: undefined,
  requestOutcomes: undefined,
  omissionNotice: undefined,
  suspicion: undefined,
  trial: undefined,
  usage: undefined,
  model: undefined,
} satisfies Record<keyof RunState, unknown>;

/** Whether the session has a run, a waiting message, a task, or a pending delivery or relay. */
export const hasOpenWork = ({ run, waiting, outbox, tasks, relays, parent }: SessionState): boolean =>
  Boolean(run ?? waiting[0] ?? outbox?.pending[0] ?? tasks?.[0] ?? relays?.[0] ?? (parent && !parent.isReported));

/** Everyone whose message the run has taken and not yet answered. */
export const getRunSenders = ({ unanswered }: RunState): Sender[] =>
  [...new Map(unanswered.map(({ sender }) => [JSON.stringify(sender), sender])).values()].filter(
    (sender) => sender !== undefined,
  );

/** The status of a message that is not final. */
export function getOpenStatus(state: SessionState, messageId: string): Exclude<Status, FinalStatus> | undefined {
  if (state.run?.unanswered.some(({ id }) => id === messageId)) return 'active';
  if (state.scheduled?.some(({ id }) => id === messageId)) return 'scheduled';
  return state.waiting.findLast(({ id }) => id === messageId) && 'queued';
}
