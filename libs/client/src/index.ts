// Browsers load this package, so it imports only types and the pure `#libs/common/backoff` from the rest of steerq.
export type {
  Approval,
  Attachment,
  ChatEvent,
  ChatSession as ChatSessionInfo,
  OperatorReply,
  Delta,
  EventOf,
  Message,
  Mode,
  Route,
  Sender,
  SessionEvent,
  Status,
  Counts,
  ListedSession,
  SessionPage,
  SessionView as SessionInfo,
  Stats,
  StatsPoint,
  ViewName,
  WorkerStats,
} from '#libs/session';
export { Client } from './client.js';
export { ProblemError, SteerqError, UnreachableError, type Problem } from './errors.js';
export type { Session } from './session.js';
export type {
  ApprovalTarget,
  BrowserToken,
  CallOptions,
  DecisionOptions,
  NewAttachment,
  SenderOptions,
  ClientOptions,
  DeltaEvent,
  FollowOptions,
  ListOptions,
  NewMessage,
  TokenRequest,
} from './types.js';
