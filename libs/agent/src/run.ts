// What the runner gives a runtime. Once `Run.signal` has aborted, steps reject; the runtime lets that propagate.
import type {
  ApprovalRequest,
  AssistantMessage,
  Compaction,
  HistoryEntry,
  ModelProfile,
  SavedOutcomes,
  Repair,
  Route,
  Sender,
  Task,
  ThreadStore,
  ToolCall,
  ToolGrant,
  ToolResult,
  Usage,
} from '#libs/session';
import type { ModelAdmission } from './admission.js';
import type { PrivateContexts } from './tools/tool.js';

/** What a model is told about a tool. */
export interface ToolSpec {
  name: string;
  description?: string;
  parameters?: object;
}

export interface Run {
  readonly id: string;
  readonly sessionKey: string;
  readonly route?: Route;
  /** Everyone whose message the run has taken and not yet answered. */
  readonly senders: Sender[];
  readonly grant: ToolGrant;
  /** Set when a command such as `/compact` started the run. It adds nothing to the history and takes no steering. */
  readonly task?: Task;
  /** Aborts when the run is stopped, times out, or is released to or taken over by another worker. */
  readonly signal: AbortSignal;
  /** The tools that this run may use. Runs with the same grant share the array. */
  readonly tools: readonly ToolSpec[];
  /** What `instructions(run)` returned. It follows the configured instructions. */
  readonly instructions?: string;

  readonly history: RunHistory;
  readonly steps: TurnSteps;
  readonly offers: SteeringOffers;
  readonly admission: ModelAdmission;

  /** Those of the run's current senders. */
  getPrivateContexts(): Promise<PrivateContexts>;
  /**
   * Asks a person to approve something that the runtime does itself, and resolves to the decision. The run's timeout
   * is paused meanwhile. After a resume, the same request gets the same decision. Configured tools do not need it.
   */
  requestApproval(request: ApprovalRequest): Promise<boolean>;
  /** Ends the run without a further turn. If its task has had no reply, the sender gets `notice`. */
  finishRun(notice?: string): Promise<void>;
}

export interface RunHistory {
  /** The history's size in tokens at its last assistant message, if the provider reported it. */
  readonly contextTokens?: number;
  readonly modelProfiles?: Record<string, ModelProfile>;
  /** The outcomes of the requests before the run's delays, since its last assistant message. */
  readonly requestOutcomes?: SavedOutcomes;
  /** The messages that the run has taken and not yet answered. */
  readonly unansweredIds: string[];
  /** Call before every model request: it also checks the budget, and that this worker still owns the run. */
  getEntries(): Promise<readonly HistoryEntry[]>;
  /** The bytes of an attachment, unless they have been deleted. */
  getAttachment(id: string): Promise<Buffer | undefined>;
  /** Stores a change that made a model accept the history. Call between turns. */
  saveRepair(repair: Repair): Promise<void>;
  saveRequestOutcomes(requestOutcomes: SavedOutcomes): Promise<void>;
  /** Replaces the history with a summary and the entries that are kept. Call between turns. */
  saveCompaction(compaction: Compaction): Promise<void>;
  /** Call at the start of the run: the store is bound to the history at the time of the call. */
  openThread(): ThreadStore;
}

/**
 * The steps of a turn, in order. A `record` step is only queued, so that it shares a commit with the step after it.
 * If it fails, the run is aborted.
 */
export interface TurnSteps {
  /** Starts an attempt at the next assistant message, and returns the sink for its text. */
  openTextStream(): (text: string) => void;
  /** `runtimeCalls` are the calls that the runtime executes itself. They are recorded as started. */
  recordMessage(message: AssistantMessage, runtimeCalls?: readonly ToolCall[]): void;
  /** Executes calls to the configured tools, and records their results. */
  executeToolCalls(calls: readonly ToolCall[]): Promise<void>;
  /** Records the result of one of `runtimeCalls`. */
  recordToolResult(callId: string, result: ToolResult): void;
  /** Ends the turn and drains the steering mailbox into the history. Resolves to whether the run continues. */
  completeTurn(): Promise<boolean>;
  /** Ends the turn without draining the mailbox, for a runtime that is steered through `Run.offers`. */
  endTurn(): Promise<void>;

  /** Counts the tokens of a model call that produced no message. */
  recordUsage(usage: Usage, model: string | undefined): void;
  /** Resolves once the queued steps are stored. Await it before any effect that the log must precede. */
  flushSteps(): Promise<void>;
  /** The stored results of the latest message's calls, by call id. */
  getToolResults(): Promise<Map<string, ToolResult>>;
  /** Whether the latest stored message has calls without a result. */
  readonly hasOpenCalls: boolean;
}

/** Waiting messages for the agent to take together, in arrival order. */
export interface SteeringOffer {
  messageIds: string[];
  /** As the history will hold them. */
  entries: (HistoryEntry & { role: 'user' })[];
}

/** Steering for a runtime that decides by itself when to call the model. */
export interface SteeringOffers {
  /** Calls `onOffer` after each debounced burst of steering, until the result is disposed of. */
  subscribeToOffers(onOffer: (offer: SteeringOffer) => void): Disposable;
  /** Records that the agent accepted an offer, or returns it to the mailbox. The run's end returns any open offer. */
  closeOffer(offer: SteeringOffer, isAccepted: boolean): Promise<void>;
}
