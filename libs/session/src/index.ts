export {
  describeApprovalRequest,
  findApproval,
  getApprovalAddresses,
  getOpenApprovals,
  getPendingApprovals,
  getSessionApprovals,
  type ApprovalDecisionInput,
  type ApprovalRequest,
} from './approvals/approval.js';
export { decide, type Command } from './decide.js';
export { CommandRejectedError, createSessionNotFoundError, FencedError } from './errors.js';
export type {
  AssistantMessage,
  Delta,
  EventData,
  EventOf,
  SessionEvent,
  StreamItem,
  Task,
  ToolCall,
  ToolResult,
  FinishReason,
} from './events.js';
export { evolve } from './evolve.js';
export { DEFAULT_TENANT, getTenant, type TenantSelection } from './messages/tenant-selection.js';
export { assertAgentAllowed, DEFAULT_AGENT, type AgentSelection } from './messages/agent-selection.js';
export type { Attachment, ModelFile } from './messages/attachment.js';
export { COMMAND_NAMES, parseChatCommand, type CommandName } from './messages/chat-command.js';
export { isImageMediaType, isReadableMediaType, isSentAsFile, normalizeMediaType } from './messages/media-type.js';
export {
  FAILURE_CODES,
  FINAL_STATUSES,
  isFinalStatus,
  isSameAuthor,
  isSameRoute,
  type Author,
  isSameSender,
  MAX_TEXT_CHARS,
  MODES,
  truncateText,
  type FailureCode,
  type Message,
  type MessageKind,
  type Mode,
  type Route,
  type Sender,
  type Status,
} from './messages/message.js';
export { NOTICES, RETRY_HINT } from './messages/notices.js';
export type { OpenFailure } from './messages/open-failures.js';
export type { OperatorReply } from './messages/pause.js';
export type { InboundMessage, MessagePolicy } from './messages/receive-message.js';
export { getOriginalId, getRetryId, type FailedMessage, type Retry } from './messages/retry.js';
export { canUseCommand, DEFAULT_ROLE, OPERATOR_ROLE, type Role } from './messages/role.js';
export {
  canSteerIntoRun,
  getBatchDeadline,
  getDebounceDeadline,
  getNextRunTime,
  getReadyMessages,
  getWaitStartTime,
  getSteerableMessages,
  hasPriority,
  isDebouncedMessage,
} from './messages/due-messages.js';
export {
  DEFAULT_SETTINGS,
  DROP_POLICIES,
  MAX_CAP,
  MAX_DEBOUNCE_MS,
  parseDropPolicy,
  parseMode,
  type QueueSettings,
} from './messages/settings.js';
export {
  ALL_TOOLS_EXCEPT_SHELL,
  allowsTool,
  intersectGrants,
  SHELL_TOOL_NAME,
  type ToolGrant,
} from './messages/tool-grant.js';
export {
  findAddress,
  findReplyTarget,
  getAddressKey,
  getDueDeliveries,
  isChatOutlet,
  getPendingDeliveries,
  type Address,
  type Delivery,
  type DeliveryReport,
} from './outbox/outbox.js';
export {
  projectChatItems,
  projectChatMessage,
  projectChatPage,
  projectChatSession,
  projectChatTask,
  VIEW_NAMES,
  type ChatEvent,
  type ChatMessage,
  type ChatSession,
  type ChatStreamItem,
  type ChatTask,
  type SkippedEvents,
  type ViewName,
} from './projections/chat-view.js';
export { appendDelta } from './projections/delta.js';
export {
  describeEvent,
  formatList,
  type DescriptionContext,
  type EventDescription,
} from './projections/describe-event.js';
export { findFailedRuns, type FailedRun } from './projections/failed-runs.js';
export { applyHistoryEdits, omitContent } from './projections/history-edits.js';
export type { HistoryEntry } from './projections/history-entry.js';
export { applyMessageEvents, createQueuedMessage } from './projections/message-view.js';
export { pluralize } from './projections/pluralize.js';
export {
  createListItem,
  type ListedSession,
  type SessionListItem,
  type SessionPage,
  ATTENTION_STATUSES,
  getAttentionStatuses,
  SESSION_STATUSES,
  summarizeUndelivered,
  type ApprovalPage,
  type AttentionStatus,
  type FailureReport,
  type ListedApproval,
  type SessionCounts,
  type SessionStatus,
} from './projections/session-list.js';
export { createSessionView, type SessionView } from './projections/session-view.js';
export type { Counts, Stats, StatsPoint, TenantPage, TenantStats, WorkerStats } from './projections/stats.js';
export {
  CallTimer,
  getTakenMessages,
  type CompletedCall,
  type CompletedModelCall,
  type CompletedToolCall,
  type MessageArrival,
} from './projections/timing.js';
export {
  createUserEntry,
  escapeMessageHeader,
  excludeAttachments,
  mergeContext,
  Transcript,
} from './projections/transcript.js';
export { getWaitReason, type WaitReason } from './projections/wait-reason.js';
export type { Claim } from './runs/claim-run.js';
export { getTrialPlan, isInTrial, type CrashAttribution, type TrialPlan } from './runs/crash-suspicion.js';
export type { Compaction } from './runs/compaction.js';
export { DELAY_REASONS, describeDelayReason, type DelayReason } from './runs/delay-reason.js';
export type { DelayRequest } from './runs/delay.js';
export {
  applyRepair,
  MESSAGE_SHAPES,
  type MessageShape,
  type ModelProfile,
  type SavedOutcomes,
  type Repair,
} from './runs/repair.js';
export { getSuspension, getWorkDueTime, hasDueWork } from './runs/suspension.js';
export type { FinalStep, RunStep } from './runs/run-step.js';
export { getOfferableMessages } from './runs/steering-offers.js';
export { TOOL_RESULTS } from './runs/terminate-run.js';
export type { SavedThread, ThreadStore, ThreadVersion } from './runs/thread-store.js';
export type { FeedEvent, FeedPage } from './projections/feed.js';
export { getUsageIncrement, type UsageCounts, type UsagePage, type UsageRow } from './projections/usage-report.js';
export {
  addUsage,
  countTokens,
  DAY_MS,
  findBudgetViolation,
  getUtcDay,
  TENANT_BUDGET_NOTICE,
  type Budget,
  type Usage,
} from './runs/usage.js';
export {
  getOpenStatus,
  getRunSenders,
  hasOpenWork,
  INITIAL_STATE,
  STATE_VERSION,
  type Approval,
  type OpenCall,
  type RunState,
  type SessionSnapshot,
  type SessionState,
  type WaitingMessage,
} from './state.js';
export { getEventAddresses, type EventPolicy } from './messages/admit-message.js';
export { findReservedPrefix } from './messages/reserved-ids.js';
export { isSilentReply, mayBecomeSilentReply, NO_REPLY } from './messages/silent-reply.js';
export {
  createScheduleView,
  createTaskView,
  type ScheduleView,
  type TaskView,
} from './projections/background-work-views.js';
export type { ScheduleRequest } from './schedules/put-schedule.js';
export { findSchedule, MAX_SCHEDULE_TEXT_CHARS, type Recurrence, type SchedulePolicy } from './schedules/schedule.js';
export { getNextTimerTime, getTimers, hasSameTimers, type Timer } from './schedules/timers.js';
export { findTask, getTask, type TaskReport } from './tasks/background-task.js';
export { getChildKey, getRootKey, parseChildKey, getParentKey } from './tasks/child-session.js';
export { getNextRelay, type Relay } from './tasks/relay.js';
export type { SessionAction } from './tasks/session-call.js';
export { getTotalSize } from './messages/attachment.js';
export type { TaskResult } from './tasks/background-task.js';
export {
  getQuotedLineIds,
  MAX_QUOTE_CHARS,
  pickChatContext,
  type ChatContext,
  type LineCursor,
  type MessageReferences,
  type Quote,
  type QuoteAuthor,
} from './messages/chat-context.js';
export { appendTranscript, isAudio, PLACEHOLDER_TEXT } from './transcription/speech.js';
export {
  getNextTranscription,
  getTranscriptionDueTime,
  type TranscriptionResult,
} from './transcription/transcription.js';
export { formatAttachmentNote, getRetainedAttachments } from './messages/reply-files.js';
export { getEntryAttachments } from './projections/history-entry.js';
export {
  MessagePageBuilder,
  type MessagePage,
  type MessagePageQuery,
  type PageMessage,
  type PageReply,
  type PageUserMessage,
} from './projections/message-page.js';
export { StaleRewindPlanError } from './rewind/receive-replacement.js';
export { assertRewindable, findRewind, isRewound, type Rewind } from './rewind/rewind.js';
export { RewindPlanner, type RewindPlan } from './rewind/rewind-planner.js';
export {
  getContextField,
  getOwnContextFields,
  getPrivateFields,
  getRunContextRefs,
  INSTRUCTIONS_FIELD,
  MAX_PRIVATE_CONTEXT_BYTES,
  type ContextRef,
} from './messages/private-context.js';
export { intersectAgents } from './messages/agent-selection.js';
