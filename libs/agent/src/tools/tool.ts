// These types are public, so they depend on no server code.
import type { Route, Sender } from '#libs/session';

/** A file for the user. A string is sent as UTF-8. */
export interface ToolFile {
  name: string;
  mediaType: string;
  data: Uint8Array | string;
}

/** An image for the model. A string is base64. */
export interface ToolImage {
  type: 'image';
  mediaType: string;
  data: Uint8Array | string;
}

/** One sender's latest private `context`. */
export interface SenderContext<Context = unknown> {
  sender: Sender | undefined;
  context: Context;
}

/** `Context` is the type of the messages' private `context`. */
export interface PrivateContexts<Context = unknown> {
  /** The sender's private context. It is undefined while several senders share the run: use `contexts` then. */
  context: Context | undefined;
  /** The private context of each sender who has one. */
  contexts: SenderContext<Context>[];
}

/** What a tool and `instructions` know about their run. */
export interface RunContext<Context = unknown> extends PrivateContexts<Context> {
  signal: AbortSignal;
  sessionKey: string;
  /** The same across runs and compactions. It changes with `/new`, and when an erased session's key is used again. */
  historyId: string;
  route: Route | undefined;
  /** Everyone whose message the run has taken and not yet answered. */
  senders: Sender[];
}

export interface ToolContext<Context = unknown> extends RunContext<Context> {
  callId: string;
  /** In a background task: shows `text` as its progress, at most once a second. Otherwise it does nothing. */
  reportProgress(text: string): void;
  /** Sends a file with the reply, if the call succeeds. Throws if the file is invalid or exceeds a limit. */
  attach(file: ToolFile): void;
}

export interface Tool<Args = never, Context = unknown> {
  name: string;
  description?: string;
  /** A JSON Schema for the arguments. */
  parameters?: object;
  /** Safe to run again after a crash. */
  idempotent?: boolean;
  /** Its call returns a task id at once, and its result arrives later as an event. */
  background?: boolean;
  /** In place of `tools.timeoutMs` or, with `background`, of `tools.taskTimeoutMs`. */
  timeoutMs?: number;
  /** Never runs concurrently with another call of its batch. */
  sequential?: boolean;
  /** The tool checks its own arguments, so `parameters` only informs the model. */
  checksArguments?: boolean;
  /** Returns text, any JSON value, a `ToolImage`, or an array that has images among its items. */
  execute(args: Args, context: ToolContext<Context>): unknown;
}

/** Computes the text that follows the configured `instructions`, once a run. */
export type Instructions<Context = unknown> = (
  run: RunContext<Context>,
) => string | undefined | Promise<string | undefined>;

/** A tools module's default export, and its optional named exports. */
export interface ToolsModule {
  tools: Tool[];
  instructions?: Instructions;
  /** Called once at shutdown, after the last run. */
  close?: () => unknown;
}
