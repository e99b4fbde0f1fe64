import { describePendingApprovals, executeApprovalCommand } from '../approvals/approval.js';
import { CommandRejectedError } from '../errors.js';
import type { CommandTask, EventData, Queueing, RecordedCaller } from '../events.js';
import type { RewindPlan } from '../rewind/rewind-planner.js';
import { assertScheduledCapacity } from '../schedules/scheduled-message.js';
import type { SessionState } from '../state.js';
import { isAudio } from '../transcription/speech.js';
import { getEventMode, getLatestAddress, interruptSession } from './admit-message.js';
import { DEFAULT_AGENT, selectAgent, type AgentSelection } from './agent-selection.js';
import { assertAttachmentSizeLimit, type Attachment } from './attachment.js';
import type { ChatContext } from './chat-context.js';
import { parseChatCommand, type ChatCommand, type CommandName, type RetryCommand } from './chat-command.js';
import { assertContextCapacity, recordAsContext } from './context.js';
import { isDebouncedMode } from './due-messages.js';
import { executeChatCommand, type ChatCommandResult } from './execute-chat-command.js';
import { isSameRoute, isSameSender, type Mode, type Route, type Sender } from './message.js';
import { describeRetry, NOTICES, settleMessages } from './notices.js';
import { createContextRefs } from './private-context.js';
import { applyDropPolicy, assertQueueSizeLimit, assertTranscriptionCapacity } from './queue-limits.js';
import { retryMessages, type Retry } from './retry.js';
import { assertModeAllowed, canUseCommand, getToolGrant, type Role } from './role.js';
import type { QueueSettings } from './settings.js';
import { enablesInterruptOrEviction, endsOtherSendersWork, throttlesQueue } from './stop-right.js';
import { selectTenant, type TenantSelection } from './tenant-selection.js';
import { isSameGrant, type ToolGrant } from './tool-grant.js';

export interface InboundMessage extends Pick<Queueing, 'kind' | 'wake' | 'scheduledAt' | 'reusesAttachments'> {
  id: string;
  text: string;
  mode?: Mode;
  sender?: Sender;
  route?: Route;
  commands?: boolean;
  via?: string;
  trace?: string;
  /** Why it is rejected. A chat cannot be given a status code, so the message is logged and ends `failed`. */
  rejectionNotice?: string;
  attachments?: Attachment[];
  hasPrivateContext?: boolean;
  caller?: RecordedCaller;
  /** A command drops it. */
  chatContext?: ChatContext & Pick<Queueing, 'lineCursor'>;
  /** What it retries, if it is `/retry`. Only the log has the failed messages. */
  retries?: readonly Retry[];
  /** Present if it replaces the history from an earlier message on. */
  rewind?: RewindPlan;
}

/** What the configuration says about one message, given its channel and sender. */
export interface MessagePolicy {
  defaults: QueueSettings;
  gatherMs: number;
  role: Role;
  /** The limit on the total size of the session's attachments. */
  attachmentBytes?: number;
  /** A transcription endpoint is configured. */
  transcribesAudio?: boolean;
  /** Absent when there are no named agents. */
  agent?: AgentSelection;
  /** The agents of the sender's key, if there are named agents. */
  keyAgents?: readonly string[];
  tenant?: TenantSelection;
  /** A function, because only the session's state identifies its agent. */
  hasWorkspace?: (agent: string) => boolean;
}

/** A policy as it applies to the session's agent. */
type SessionPolicy = MessagePolicy & Grant;

type Grant = Pick<Queueing, 'tools' | 'withoutShell'>;

export function receiveMessage(
  state: SessionState,
  message: InboundMessage,
  policy: MessagePolicy,
  now: number,
): EventData[] {
  const { grant, ownership } = applyPolicy(state, policy);
  const [received, ...events] = dispatchMessage(state, message, { ...policy, ...grant }, now);
  return [{ ...received!, ...ownership }, ...events];
}

/** The sender's grant in this session, and the fields by which an event fixes the session's agent and tenant. */
export function applyPolicy(
  state: SessionState,
  policy: MessagePolicy,
): { grant: Grant; ownership: { agent?: string; tenant?: string } } {
  if (state.parent?.toolCall)
    throw new CommandRejectedError('conflict', "This session runs a background tool's call, and takes no messages.");
  const agent = policy.agent && selectAgent(state, policy.agent);
  const tenant = policy.tenant && selectTenant(state, policy.tenant);
  const agentName = agent ?? state.agent ?? DEFAULT_AGENT;
  return {
    grant: { tools: getPolicyGrant(policy, agentName), withoutShell: !policy.hasWorkspace?.(agentName) || undefined },
    ownership: { ...(agent && !state.agent && { agent }), ...(tenant && { tenant }) },
  };
}

export const getPolicyGrant = ({ role, hasWorkspace }: MessagePolicy, agent = DEFAULT_AGENT): ToolGrant =>
  getToolGrant(role, hasWorkspace?.(agent) ?? false);

function dispatchMessage(
  state: SessionState,
  message: InboundMessage,
  policy: SessionPolicy,
  now: number,
): EventData[] {
  if (message.rejectionNotice)
    return [createReceivedEvent(message), ...settleMessages([message], 'failed', message.rejectionNotice)];
  const command = message.commands === false || message.kind ? undefined : parseChatCommand(message.text);
  if (!command) return receivePlainMessage(state, message, policy, now);
  if (message.scheduledAt !== undefined || message.wake === false)
    throw new CommandRejectedError(
      'invalid',
      'A command takes neither scheduledAt nor wake. To send it as text, set commands to false.',
    );

  const events = receiveCommand(state, message, command, policy, now);
  if (canUseCommand(policy.role, 'stop')) return events;
  if (endsOtherSendersWork(state, events, message))
    return createHandledEvents(message, { notice: NOTICES.endsOtherSendersWork });
  if (enablesInterruptOrEviction(state, events, policy.defaults))
    return createHandledEvents(message, { notice: NOTICES.enablesInterruptOrEviction });
  if (throttlesQueue(state, events, policy.defaults))
    return createHandledEvents(message, { notice: NOTICES.throttlesQueue });
  return events;
}

function receivePlainMessage(
  state: SessionState,
  inbound: InboundMessage,
  policy: SessionPolicy,
  now: number,
): EventData[] {
  const { kind, wake } = inbound;
  const scheduledAt = inbound.scheduledAt! > now ? inbound.scheduledAt : undefined;
  const address = kind === 'event' && !inbound.route ? getLatestAddress(state) : undefined;
  const message = address ? { ...inbound, ...address } : inbound;
  const fields: Partial<Queueing> = {
    kind,
    wake,
    scheduledAt,
    anyRoute: address?.anyRoute,
    inheritsRoute: address?.inheritsRoute,
    replaces: inbound.rewind?.messageId,
    reusesAttachments: inbound.reusesAttachments,
  };

  // Like an interrupt, it starts as soon as the aborted run has ended, and closes an open request if it is cancelled.
  if (inbound.rewind?.fromSeq !== undefined)
    return enqueueMessage(state, message, policy, { mode: 'interrupt' }, fields);
  const canStop = canUseCommand(policy.role, 'stop');
  assertModeAllowed(policy.role, message.mode);
  // Whose work a scheduled message would interrupt is not known yet.
  const mayInterrupt = kind !== 'event' && (canStop || !scheduledAt);
  const sessionMode = mayInterrupt
    ? (state.settings.mode ?? policy.defaults.mode)
    : getEventMode(state, policy.defaults);
  const mode = message.mode ?? sessionMode;
  const events = enqueueMessage(state, message, policy, { mode }, fields);
  // The sender did not choose the mode, so the message is not rejected.
  return mode === 'interrupt' && !canStop && endsOtherSendersWork(state, events, message)
    ? enqueueMessage(state, message, policy, { mode: 'steer' }, fields)
    : events;
}

function receiveCommand(
  state: SessionState,
  message: InboundMessage,
  command: ChatCommand,
  policy: SessionPolicy,
  now: number,
): EventData[] {
  if (command.name === 'approve') {
    return createHandledEvents(
      message,
      executeApprovalCommand(state, command, { sender: message.sender, role: policy.role }, now),
    );
  }
  // It needs no right: it asks for no more than sending the message again would.
  if (command.name === 'retry') {
    const events = retryMessages(state, message.retries ?? []);
    return createHandledEvents(message, { events, notice: describeRetry(events.length) });
  }
  const missingRight = getRequiredRights(command).find((name) => !canUseCommand(policy.role, name));
  if (missingRight) return createHandledEvents(message, { notice: `You are not allowed to use /${missingRight}.` });
  if (command.name === 'steer' && command.body)
    return enqueueMessage(state, message, policy, { mode: 'steer' }, { body: command.body, anyRoute: true });
  if (command.name === 'queue' && command.action === 'send')
    return enqueueMessage(state, message, policy, command.settings, { body: command.body });
  if (isTaskCommand(command)) return enqueueMessage(state, message, policy, { mode: 'followup' }, { task: command });
  return createHandledEvents(message, executeChatCommand(state, command, policy.defaults, now));
}

const isTaskCommand = (command: ChatCommand): command is CommandTask =>
  command.name === 'review' || command.name === 'compact';

function getRequiredRights(command: Exclude<ChatCommand, RetryCommand>): CommandName[] {
  const interrupts = 'settings' in command && command.settings.mode === 'interrupt';
  return interrupts ? [command.name, 'stop'] : [command.name];
}

const createHandledEvents = (message: InboundMessage, { events = [], notice }: ChatCommandResult): EventData[] => [
  createReceivedEvent(message),
  ...events,
  ...settleMessages([message], 'handled', notice),
];

const createReceivedEvent = (
  { id, text, sender, route, commands, via, trace, caller, kind }: InboundMessage,
  queueing?: Queueing,
): EventData => ({
  type: 'message.received',
  messageId: id,
  text,
  sender,
  route,
  commands: commands === false || kind ? false : undefined,
  via,
  trace,
  caller,
  ...queueing,
});

function enqueueMessage(
  state: SessionState,
  message: InboundMessage,
  { defaults, role, tools, withoutShell, keyAgents, gatherMs, attachmentBytes, transcribesAudio }: SessionPolicy,
  overrides: Partial<QueueSettings>,
  commandFields?: Partial<Queueing>,
): EventData[] {
  const settings = { ...defaults, ...state.settings, ...overrides };
  const { mode, debounceMs } = settings;
  const { attachments, chatContext }: Partial<InboundMessage> = commandFields?.task ? {} : message;
  const queueing: Queueing = { mode, tools, agents: keyAgents, attachments, ...chatContext, ...commandFields };
  if (message.hasPrivateContext && queueing.wake !== false) queueing.contextRefs = createContextRefs(state, message);
  if (message.via && !canUseCommand(role, 'approve')) queueing.cannotApprove = true;
  if (transcribesAudio && queueing.wake !== false && attachments?.some(isAudio)) queueing.hasSpeech = true;
  if (attachments && !queueing.reusesAttachments) assertAttachmentSizeLimit(state, attachments, attachmentBytes);

  if (queueing.wake === false) assertContextCapacity(state);
  if (queueing.scheduledAt) {
    assertScheduledCapacity(state);
    assertQueueSizeLimit(message.text, state, 'scheduled');
    return [createReceivedEvent(message, { ...queueing, withoutShell })];
  }
  if (queueing.wake === false) {
    assertQueueSizeLimit(message.text, state, 'context');
    return [createReceivedEvent(message, queueing), recordAsContext(message.id)];
  }
  if (mode === 'interrupt') {
    if (queueing.hasSpeech) assertTranscriptionCapacity(state, settings);
    return [createReceivedEvent(message, queueing), ...interruptSession(state)];
  }
  assertQueueSizeLimit(message.text, state);

  const pending = queueing.kind ? undefined : describePendingApprovals(state.run);
  if (pending) queueing.held = `The agent is waiting for ${pending}. It gets your message after that.`;
  if (queueing.task) return [createReceivedEvent(message, queueing), ...applyDropPolicy(state, settings)];
  if (shouldOpenRun(state, message, tools, settings.cap)) {
    return [createReceivedEvent(message, { ...queueing, opensRun: true, gatherMs: gatherMs || undefined })];
  }
  const debounce = isDebouncedMode(mode) ? { debounceMs } : undefined;
  return [createReceivedEvent(message, { ...queueing, ...debounce }), ...applyDropPolicy(state, settings)];
}

/** True on an idle session where only the same sender's current burst is waiting. */
const shouldOpenRun = (
  { run, waiting, paused }: SessionState,
  { sender, route }: InboundMessage,
  tools: ToolGrant,
  cap: number,
): boolean =>
  !run &&
  !paused &&
  waiting.length < cap &&
  waiting.every(
    (message) =>
      message.gatherMs &&
      isSameSender(message.sender, sender) &&
      isSameRoute(message.route, route) &&
      isSameGrant(message.tools, tools),
  );
