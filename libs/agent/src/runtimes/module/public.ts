// `steerq/runtime`. It imports nothing, so a loop may use another copy of steerq than the one that runs it.

/** Its text starts with a line that gives the sender, route and time, which no sender can forge. */
export interface UserMessage {
  role: 'user';
  text: string;
  /** Images and PDFs. Text files are already in `text`. */
  files: readonly { name?: string; mediaType: string; base64: string }[];
}

export interface AssistantMessage {
  role: 'assistant';
  text: string;
  toolCalls: readonly ToolCall[];
  /** What `say` was given as `data`. */
  data?: unknown;
}

export interface ToolMessage {
  role: 'tool';
  callId: string;
  name: string;
  text: string;
  isError: boolean;
  /** In the history: the images that the tool returned. */
  files?: UserMessage['files'];
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export interface ToolCall {
  id: string;
  name: string;
  args: unknown;
}

/** An assistant message. One with no tool calls is a reply, and goes to the chat. */
export interface Said {
  text?: string;
  toolCalls?: readonly ToolCall[];
  /** It counts towards the session's budget. */
  usage?: {
    inputTokens?: number;
    outputTokens?: number;
    cacheReadTokens?: number;
    cacheWriteTokens?: number;
    reasoningTokens?: number;
  };
  /** Any JSON to keep with the message, such as reasoning and its signatures. */
  data?: unknown;
}

export interface CallResult {
  callId: string;
  /** Text, or any JSON value. */
  output: unknown;
  isError?: boolean;
}

/** A run, as your loop sees it. Once a method has rejected, let the error propagate. */
export interface LoopRun {
  readonly id: string;
  readonly sessionKey: string;
  readonly route?: { channel?: string; account?: string; chat?: string; thread?: string };
  /** Everyone whose message the run has taken and not yet answered. */
  readonly senders: readonly { id?: string; name?: string; role?: string }[];
  /** The agent's `instructions` from the configuration, followed by what the tools module's `instructions(run)` returned. */
  readonly instructions?: string;
  /** Aborts on a stop, an interrupt, a timeout or a release to another worker. Pass it to the model and the tools. */
  readonly signal: AbortSignal;
  /** The tools from the configuration that this run may use. `endTurn` runs the calls to them. */
  readonly tools: readonly { name: string; description?: string; parameters?: object }[];
  /** Whether the senders' role may use a tool. steerq cannot enforce this for tools that you run yourself. */
  allows(tool: string): boolean;
  /** The session's history so far. Every tool call in it has its result, between turns. */
  history(): Promise<Message[]>;
  /** The senders' private contexts, as a configured tool gets them. Call it again after steering. */
  getPrivateContexts(): Promise<{
    context: unknown;
    contexts: { sender?: LoopRun['senders'][number]; context: unknown }[];
  }>;
  /** Streams text to clients. Only what `say` is given is stored. */
  write(text: string): void;
  /** Records the model's message. Await it before you run its calls, and a crash never runs one twice. */
  say(message: Said): Promise<void>;
  /**
   * Ends the turn that `say` began, and resolves to the messages steered in.
   * After a reply, an empty list means that the run is over.
   */
  endTurn(results?: readonly CallResult[]): Promise<UserMessage[]>;
  /** Asks a person whether a call of your own may run. The worker keeps the run meanwhile. */
  askApproval(call: ToolCall): Promise<boolean>;
}

/** It may return the reply's text instead of calling `say`. It is called again while anything is left to answer. */
export type Loop = (run: LoopRun) => Promise<string | void> | string | void;

/** Gives a loop its types. */
export const defineLoop = (loop: Loop): Loop => loop;

export const LOOP_FAILURE_CODES = [
  'model-refused',
  'model-auth',
  'content-filter',
  'context-overflow',
  'budget',
  'internal',
] as const;

export interface LoopFailureOptions extends ErrorOptions {
  /** The notice's `code`. The default is `model-refused`. */
  code?: (typeof LOOP_FAILURE_CODES)[number];
}

/** Fails the run with this message as its notice in the chat. Any other error is only logged. */
export class LoopFailure extends Error {
  override readonly name = 'LoopFailure';
  readonly code: LoopFailureOptions['code'];

  constructor(message?: string, options: LoopFailureOptions = {}) {
    super(message, options);
    this.code = options.code;
  }
}

export interface LoopDelayOptions extends ErrorOptions {
  /** The default is `model-unavailable`. */
  reason?: 'model-unavailable' | 'rate-limit';
  /** The minimum time until the next attempt. */
  retryAfterMs?: number;
}

/** Reports a transient error. The run waits, and the loop is called again with the history so far. */
export class LoopDelay extends Error {
  override readonly name = 'LoopDelay';
  readonly reason: NonNullable<LoopDelayOptions['reason']>;
  readonly retryAfterMs?: number;

  constructor(options: LoopDelayOptions = {}) {
    super('The loop requested a delay.', options);
    this.reason = options.reason ?? 'model-unavailable';
    this.retryAfterMs = options.retryAfterMs;
  }
}
