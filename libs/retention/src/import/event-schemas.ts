// The schemas of imported events. They only validate: a field that they do not name is imported unchanged.
import { z } from 'zod';
import { normalizeName } from '#libs/config';
import {
  DELAY_REASONS,
  DROP_POLICIES,
  FINAL_STATUSES,
  MAX_CAP,
  MAX_DEBOUNCE_MS,
  MESSAGE_SHAPES,
  MODES,
  type EventOf,
  type SessionEvent,
} from '#libs/session';

type EventType = SessionEvent['type'];
type EventField<Type extends EventType> = Exclude<keyof EventOf<Type>, 'type' | 'seq' | 'at'>;
/** Requires a schema for every field of every event, optional fields included. */
type EventShapes = { [Type in EventType]: Record<EventField<Type>, z.ZodType> };

const MAX_DATE_MS = 8.64e15;

const timestamp = z.int().min(0).max(MAX_DATE_MS);
const count = z.int().min(0);
const id = z.string().min(1);
const ids = z.array(id);
const text = z.string();
const optionalText = text.optional();
const flag = z.boolean().optional();
const mode = z.enum(MODES);
const status = z.enum(FINAL_STATUSES);
const windowMs = count.max(MAX_DEBOUNCE_MS).optional();
const sender = z.object({ id: optionalText, name: optionalText, role: optionalText }).optional();
const route = z
  .object({ channel: optionalText, account: optionalText, chat: optionalText, thread: optionalText })
  .optional();
const tools = ids.optional();
const task = z.object({ name: id, instructions: optionalText }).optional();
const usage = z.object({ inputTokens: count, outputTokens: count }).catchall(count).optional();
const reasoning = z.object({ model: text }).optional();
const toolCalls = z.array(z.object({ id, name: text, arguments: text }));
const attachments = z.array(z.object({ id, mediaType: id })).optional();
const toolFiles = z.array(z.object({ id, name: optionalText, mediaType: id, size: count })).optional();
const result = z.object({ text, outcome: id, attachments: toolFiles, images: toolFiles });
const historyEntry = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), text }),
  z.object({ role: z.literal('assistant'), text, toolCalls, isClosing: flag }),
  z.object({ role: z.literal('tool'), callId: id, name: text, result }),
]);
const callFields = { runId: id, callId: id, name: text };
const approvalFields = { ...callFields, runId: id.optional(), taskId: id.optional() };
const agents = ids.optional();
const tenant = id
  .refine((name) => name.isWellFormed() && name === normalizeName(name), 'expected a normalized name')
  .optional();
const kind = z.literal('event').optional();
const contextIds = ids.optional();
const contextRefs = z.array(z.object({ sender, route, messageId: optionalText, depth: count.optional() })).optional();
const origin = z.object({
  contextRefs,
  sender,
  route,
  tools,
  via: optionalText,
  withoutShell: flag,
  cannotApprove: flag,
  agents,
  chainLength: count.optional(),
});
const taskCall = z.object({ call: toolCalls.element, senders: z.array(sender.unwrap()) });
const quote = z.object({ id: optionalText, sender, text, sentAt: timestamp.optional() });
const chatContextFields = {
  platformId: optionalText,
  inGroup: flag,
  sentAt: timestamp.optional(),
  replyTo: quote.optional(),
  forwardedFrom: z.object({ id: optionalText, name: optionalText, sentAt: timestamp.optional() }).optional(),
  forwards: z.array(quote).optional(),
  earlierLines: z.array(quote).optional(),
  isJoined: flag,
  descriptions: z.array(text).optional(),
  missingContent: z.array(text).optional(),
  lineCursor: z.object({ chatKey: text, lineId: text }).optional(),
};
const messageFields = {
  ...chatContextFields,
  text,
  body: optionalText,
  sender,
  route,
  tools,
  attachments,
  mode: mode.optional(),
  debounceMs: windowMs,
  gatherMs: windowMs,
  agent: optionalText,
  tenant,
  commands: flag,
  via: optionalText,
  trace: optionalText,
  opensRun: flag,
  anyRoute: flag,
  task,
  hasSpeech: flag,
  transcript: optionalText,
  held: optionalText,
  cannotApprove: flag,
  agents,
  caller: z.enum(['operator', 'key', 'browser']).optional(),
  retryOf: optionalText,
  replaces: optionalText,
  contextRefs,
  reusesAttachments: flag,
  retry: z.object({ originalId: id, failedRunId: id }).optional(),
  kind,
  wake: z.literal(false).optional(),
  scheduledAt: timestamp.optional(),
  withoutShell: flag,
  inheritsRoute: flag,
  scheduleId: optionalText,
  taskId: optionalText,
  chainLength: count.optional(),
};

const EVENT_SHAPES: EventShapes = {
  'message.received': { ...messageFields, messageId: id },
  'message.due': { message: z.object({ ...messageFields, id, mode }) },
  'message.edited': { messageId: id, text, body: optionalText, kind },
  'message.transcribed': { messageId: id, transcript: text, kind },
  'transcription.delayed': { messageId: id, until: timestamp, attemptCount: count, notice: optionalText },
  'message.settled': {
    messageId: id,
    status,
    replySeq: count.optional(),
    notice: optionalText,
    code: optionalText,
    discardsSuperseded: flag,
    closingText: optionalText,
  },
  'steering.offered': { runId: id, messageIds: ids, contextIds },
  'steering.refused': { runId: id, messageIds: ids, contextIds },
  'messages.steered': { runId: id, messageIds: ids, contextIds, summary: optionalText },
  'run.started': { runId: id, messageIds: ids, contextIds, owner: id, route, tools, summary: optionalText, task },
  'run.aborting': { runId: id, reason: z.enum(['stop', 'interrupt']) },
  'run.delayed': {
    runId: id,
    reason: z.enum(DELAY_REASONS),
    until: timestamp,
    attemptCount: count,
    expiresAt: timestamp.optional(),
    queued: flag,
    isFirst: flag,
    notice: optionalText,
  },
  'run.released': { runId: id },
  'run.resumed': { runId: id, owner: id, cause: id, attribution: z.literal('other').optional() },
  'run.ended': {
    runId: id,
    code: optionalText,
    outcome: z.enum(['completed', 'aborted', 'failed']),
    reason: optionalText,
    usage,
    model: optionalText,
    closingText: optionalText,
    partialText: optionalText,
  },
  'usage.recorded': { runId: id, usage: usage.unwrap(), model: optionalText },
  'trial.started': { runId: id, alone: z.literal(true).optional() },
  'trial.passed': { runId: id },
  'instructions.computed': { runId: id },
  'assistant.message': {
    runId: id,
    text,
    toolCalls,
    usage,
    reasoning,
    model: optionalText,
    finishReason: z.enum(['stop', 'tool-calls', 'length']).optional(),
    fallback: optionalText,
    attachments: toolFiles,
  },
  'tool.started': callFields,
  'tool.returned': { ...callFields, result },
  'tool.finished': { ...callFields, result },
  'turn.ended': { runId: id },
  'approval.requested': {
    ...approvalFields,
    childRequest: count.optional(),
    expiresAt: timestamp,
    route,
    args: z.unknown().optional(),
  },
  'approval.decided': { ...approvalFields, request: count, decision: id, sender, reason: optionalText },
  'history.compacted': { runId: id, summary: text, kept: z.array(historyEntry), usage, model: optionalText },
  'history.cleared': {},
  'history.rewound': { messageId: id, fromSeq: count, messageIds: ids, leavesOpenRequest: flag },
  'history.repaired': {
    runId: id,
    model: optionalText,
    shape: z.enum(MESSAGE_SHAPES).optional(),
    windowTokens: count.min(1000).optional(),
    staleReasoningModel: optionalText,
    omittedIndexes: z.array(count).optional(),
    notice: optionalText,
  },
  'requests.recorded': { runId: id, requestOutcomes: z.record(id, text) },
  'attachments.withheld': { runId: id, attachmentIds: ids },
  'operator.replied': { text, messageIds: ids, sender, route, replyId: optionalText },
  'settings.changed': {
    settings: z.object({ mode, debounceMs: windowMs, cap: count.max(MAX_CAP), drop: z.enum(DROP_POLICIES) }).partial(),
  },
  'schedule.saved': {
    schedule: z.object({
      id,
      text,
      cron: optionalText,
      timeZone: optionalText,
      mode: mode.optional(),
      nextAt: timestamp,
      origin,
    }),
    agent: optionalText,
    tenant,
  },
  'schedule.deleted': { scheduleId: id },
  'schedule.fired': { scheduleId: id, dueAt: timestamp, nextAt: timestamp.optional() },
  'task.started': {
    ...callFields,
    taskId: id,
    input: z.union([taskCall, z.object({ agent: id, text, tools })]),
    timeoutMs: count,
    origin,
  },
  'task.running': { taskId: id, expiresAt: timestamp },
  'task.progressed': { taskId: id, text },
  'task.steered': { taskId: id, text, sender, tools, agents },
  'task.ended': { taskId: id, outcome: id, childUsage: usage, attachments: toolFiles },
  'session.linked': { parent: z.object({ taskId: id, depth: count, toolCall: taskCall.optional(), contextRefs }) },
  'relay.completed': { relaySeq: count },
  'session.stopped': {},
  'session.paused': { sender },
  'session.resumed': { sender },
  'delivery.queued': {
    via: id,
    route: route.unwrap(),
    kind: id,
    text,
    attachments: toolFiles,
    messageIds: ids,
    status: status.optional(),
    code: optionalText,
    replyTo: optionalText,
    runId: optionalText,
    request: count.optional(),
    cannotApprove: flag,
  },
  'delivery.previewed': { runId: id, preview: text },
  'delivery.progressed': { deliverySeq: count, partsSent: count },
  'failures.dismissed': { messageIds: z.array(id), deliverySeqs: z.array(count) },
  'delivery.delayed': { deliverySeq: count, reason: text },
  'delivery.completed': { deliverySeq: count },
  'delivery.retried': { deliverySeq: count },
  'delivery.failed': { deliverySeq: count, reason: text },
};

export const EVENT_SCHEMAS = Object.fromEntries<z.ZodType>(
  Object.entries(EVENT_SHAPES).map(([type, shape]) => [type, z.object({ at: timestamp, ...shape })]),
) as Record<EventType, z.ZodType>;
