// Browsers load this package. It imports only the client at run time, and only types from `ai`.
export { hasApprovalResponse } from './approvals.js';
export { getFileName } from './parts.js';
export { SteerqTransport } from './steerq-transport.js';
export type {
  LoadedMessages,
  MessageMetadata,
  Notice,
  SteerqTransportOptions,
  SteerqUIMessage,
  WatchedChat,
} from './types.js';
