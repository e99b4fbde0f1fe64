// The part of the app-server's protocol that steerq uses.
import type * as Codex from './generated.js';

/** Each request's parameters, and what steerq reads of its result. */
export interface Requests {
  initialize: [Codex.InitializeParams, unknown];
  'thread/start': [Codex.ThreadStartParams, { thread: { id: string; path: string }; model: string }];
  'thread/inject_items': [Codex.ThreadInjectItemsParams, unknown];
  'thread/compact/start': [Codex.ThreadCompactStartParams, unknown];
  'thread/delete': [Codex.ThreadDeleteParams, unknown];
  'turn/start': [Codex.TurnStartParams, { turn: Codex.Turn }];
  'turn/steer': [Codex.TurnSteerParams, unknown];
  'turn/interrupt': [Codex.TurnInterruptParams, unknown];
  'review/start': [Codex.ReviewStartParams, { turn: Codex.Turn }];
}

export type RequestId = string | number;

export type ServerRequest = { id: RequestId } & (
  | { method: 'item/tool/call'; params: Codex.DynamicToolCallParams }
  | { method: 'item/commandExecution/requestApproval'; params: Codex.CommandExecutionRequestApprovalParams }
  | { method: 'item/fileChange/requestApproval'; params: Codex.FileChangeRequestApprovalParams }
);

export type ServerRequestResult = Codex.DynamicToolCallResponse | Codex.CommandExecutionRequestApprovalResponse;

export type Notification =
  | { method: 'turn/started'; params: Codex.TurnStartedNotification }
  | { method: 'turn/completed'; params: Codex.TurnCompletedNotification }
  | { method: 'item/started'; params: Codex.ItemStartedNotification }
  | { method: 'item/completed'; params: Codex.ItemCompletedNotification }
  | { method: 'item/agentMessage/delta'; params: Codex.AgentMessageDeltaNotification }
  | { method: 'rawResponseItem/completed'; params: Codex.RawResponseItemCompletedNotification }
  | { method: 'rawResponse/completed'; params: Codex.RawResponseCompletedNotification }
  | { method: 'error'; params: Codex.ErrorNotification };

export type ThreadMessage = ServerRequest | Notification;

export const SERVER_REQUESTS: ReadonlySet<string> = new Set<ServerRequest['method']>([
  'item/tool/call',
  'item/commandExecution/requestApproval',
  'item/fileChange/requestApproval',
]);

export const IGNORED_NOTIFICATIONS = [
  'account/rateLimits/updated',
  'item/commandExecution/outputDelta',
  'item/reasoning/summaryTextDelta',
  'item/reasoning/textDelta',
  'thread/readState/changed',
  'thread/started',
  'thread/status/changed',
  'thread/tokenUsage/updated',
  'turn/diff/updated',
  'warning',
];

export const ERROR_CODES = { overloaded: -32001, unknownMethod: -32601 } as const;
