// How a message that can no longer be refused enters the queue.
import type { EventData, EventOf, Queueing } from '../events.js';
import { findAddress, type Address } from '../outbox/outbox.js';
import { abortRun } from '../runs/terminate-run.js';
import type { SessionState, WaitingMessage } from '../state.js';
import { awaitsTranscript } from '../transcription/speech.js';
import { DEFAULT_AGENT } from './agent-selection.js';
import { discardMessages, recordAsContext } from './context.js';
import { hasPriority } from './due-messages.js';
import type { Mode, Route, Sender } from './message.js';
import { NOTICES } from './notices.js';
import type { ContextRef } from './private-context.js';
import type { QueueSettings } from './settings.js';
import { ALL_TOOLS_EXCEPT_SHELL, intersectGrants, type ToolGrant } from './tool-grant.js';

/** The most events in a row that the agent itself may cause, each in the run that the previous one woke. */
export const MAX_CHAIN_LENGTH = 25;

/** On whose behalf a schedule or a task acts. Its events have this route and these rights. */
export interface Origin {
  sender?: Sender;
  route?: Route;
  via?: string;
  tools?: ToolGrant;
  withoutShell?: true;
  cannotApprove?: true;
  agents?: readonly string[];
  /** A task keeps its run's private contexts. A schedule has none. */
  contextRefs?: readonly ContextRef[];
  /** Absent unless the agent made it. */
  chainLength?: number;
}

/** What the current configuration says about a message that steerq itself queues. */
export interface EventPolicy {
  getDefaults(route?: Route): QueueSettings;
  /** The tools of the sender's role now. */
  getRoleTools(sender: Sender): ToolGrant;
  hasWorkspace(agent: string): boolean;
}

export type InternalEvent = Pick<EventOf<'message.received'>, 'messageId' | 'text' | 'mode'> &
  Pick<Queueing, 'scheduleId' | 'taskId' | 'attachments'>;

/** An event follows the session's mode, but interrupts only if it asks to. */
export function getEventMode({ settings }: SessionState, defaults: QueueSettings): Mode {
  const mode = settings.mode ?? defaults.mode;
  return mode === 'interrupt' ? 'steer' : mode;
}

/** For an event that names no route: it joins any active run, and otherwise is answered on the latest route. */
export const getLatestAddress = (
  state: SessionState,
): Pick<WaitingMessage, 'route' | 'via' | 'anyRoute' | 'inheritsRoute'> => ({
  route: state.latestRoute,
  via: findAddress(state, state.latestRoute)?.via,
  anyRoute: true,
  inheritsRoute: true,
});

/** Where an event that names no route may be answered. */
export const getEventAddresses = (state: SessionState): (Partial<Address> | undefined)[] => [
  state.run,
  getLatestAddress(state),
];

/** A voice note is superseded only once it has its transcript, which is context for the next run. */
export const interruptSession = ({ run, waiting }: SessionState): EventData[] => [
  ...discardMessages(
    waiting.filter((message) => hasPriority(message) && !awaitsTranscript(message)),
    'superseded',
    NOTICES.superseded,
  ),
  ...abortRun(run, 'interrupt'),
];

/** The events that follow the one that queues `message`, and whether it precedes the queue. */
export function admitMessage(
  state: SessionState,
  { id, mode, wake, chainLength = 0 }: Pick<WaitingMessage, 'id' | 'mode' | 'wake' | 'chainLength'>,
): { opensRun?: true; events: EventData[] } {
  if (wake === false) return { events: [recordAsContext(id)] };
  if (chainLength > MAX_CHAIN_LENGTH) return { events: [recordAsContext(id, NOTICES.chainStopped)] };
  if (mode === 'interrupt') return { events: interruptSession(state) };
  return { opensRun: (!state.run && !state.paused && state.waiting.length === 0) || undefined, events: [] };
}

/** Queues a schedule's occurrence or a task's result. Each has at most one waiting, so the queue's limits do not apply. */
export function queueInternalEvent(
  state: SessionState,
  event: InternalEvent,
  origin: Origin,
  policy: EventPolicy,
): EventData[] {
  const mode = event.mode ?? getEventMode(state, policy.getDefaults(origin.route));
  const { opensRun, events } = admitMessage(state, { ...origin, ...event, id: event.messageId, mode });
  const tools = restrictGrant(state, origin, policy);
  const address = origin.route || event.taskId ? undefined : getLatestAddress(state);
  return [
    {
      type: 'message.received',
      kind: 'event',
      commands: false,
      ...origin,
      ...address,
      ...event,
      mode,
      tools,
      opensRun,
    },
    ...events,
  ];
}

/** Waiting adds no tool to a grant, and removes those that the sender's role has lost. */
export function restrictGrant(
  { agent = DEFAULT_AGENT }: SessionState,
  { sender, tools, withoutShell }: Origin,
  policy: EventPolicy,
): ToolGrant {
  const grant = withoutShell && policy.hasWorkspace(agent) ? intersectGrants(tools, ALL_TOOLS_EXCEPT_SHELL) : tools;
  return sender ? intersectGrants(grant, policy.getRoleTools(sender)) : grant;
}
