import type { RunState, SessionState, WaitingMessage } from '../state.js';
import { awaitsTranscript } from '../transcription/speech.js';
import { isSameRoute, type Mode } from './message.js';
import { isGrantSuperset, isSameGrant } from './tool-grant.js';

/** Continuous messages delay work for at most this many debounce windows. */
const MAX_DEBOUNCE_WINDOWS = 5;

export const isDebouncedMode = (mode: Mode): boolean => mode === 'followup' || mode === 'collect';

/** Whether a message precedes the queue: it arrived at an idle session, or it interrupts. */
export const hasPriority = (message: WaitingMessage): boolean => message.opensRun ?? message.mode === 'interrupt';

/** Whether a message waits for the debounce window. A task is queued like a `followup`, but does not. */
export const isDebouncedMessage = (message: WaitingMessage): boolean =>
  isDebouncedMode(message.mode) && !message.task && !hasPriority(message);

/** The waiting messages that no pending transcript holds back. An interrupt overtakes a queued voice note, as any message. */
export function getReadyMessages({ waiting }: Pick<SessionState, 'waiting'>): readonly WaitingMessage[] {
  const pendingIndex = waiting.findIndex(awaitsTranscript);
  if (pendingIndex < 0) return waiting;
  if (waiting.some((message) => hasPriority(message) && awaitsTranscript(message))) return [];
  return waiting.filter((message, index) => index < pendingIndex || hasPriority(message));
}

/** When waiting `followup` and `collect` work may start, once no run is active. */
export function getDebounceDeadline({ debounce, idleSince, run }: SessionState): number {
  const windowEnd = debounce.from + debounce.ms;
  return run ? windowEnd : Math.min(windowEnd, idleSince + MAX_DEBOUNCE_WINDOWS * debounce.ms);
}

/** When an idle session's next run may start, if anything waits. */
export function getNextRunTime(state: SessionState): number | undefined {
  if (state.paused) return undefined;
  const messages = getReadyMessages(state);
  const priorityMessages = messages.filter(hasPriority);
  if (priorityMessages.length > 0) return getBatchDeadline(priorityMessages);
  if (!messages.every(isDebouncedMessage)) return 0;
  return messages.length > 0 ? getDebounceDeadline(state) : undefined;
}

/** Since when an idle session's due work has waited for a worker. */
export const getWaitStartTime = (state: SessionState): number =>
  Math.max(getNextRunTime(state)!, state.idleSince, state.waiting[0]!.at);

/** The messages that start an idle session's next run, if any are due. */
export function getDueMessages(state: SessionState, now: number): WaitingMessage[] {
  if (state.paused) return [];
  const messages = getReadyMessages(state);
  const priorityMessages = messages.filter(hasPriority);
  if (priorityMessages.length > 0) return getBatchDeadline(priorityMessages) <= now ? priorityMessages : [];

  const isDebounceOver = getDebounceDeadline(state) <= now;
  const oldest = messages.find((message) => isDebounceOver || !isDebouncedMessage(message));
  if (!oldest) return [];
  if (oldest.retry) return messages.filter((message) => canShareRetryRun(message, oldest));
  if (oldest.mode === 'followup') return [oldest];

  const sameRouteMessages = messages.filter(
    ({ mode, route }) => mode === oldest.mode && isSameRoute(route, oldest.route),
  );
  const otherGrantIndex = sameRouteMessages.findIndex(({ tools }) => !isSameGrant(tools, oldest.tools));
  return otherGrantIndex < 0 ? sameRouteMessages : sameRouteMessages.slice(0, otherGrantIndex);
}

/** Messages that failed together get one answer, unless that would change a message's route or widen its grant. */
const canShareRetryRun = ({ retry, route, tools }: WaitingMessage, first: WaitingMessage): boolean =>
  retry?.failedRunId === first.retry!.failedRunId &&
  isSameRoute(route, first.route) &&
  isGrantSuperset(tools, first.tools);

export const canSteerIntoRun = (
  { mode, route, anyRoute, tools }: Partial<WaitingMessage>,
  run: Pick<RunState, 'route' | 'tools' | 'task'>,
): boolean =>
  mode === 'steer' && !run.task && (anyRoute ?? isSameRoute(route, run.route)) && isGrantSuperset(tools, run.tools);

/** The steering mailbox: the waiting messages that this run may take. */
export const getSteerableMessages = ({ waiting, paused }: SessionState, run: RunState): WaitingMessage[] =>
  paused ? [] : getReadyMessages({ waiting }).filter((message) => canSteerIntoRun(message, run));

/** When a burst of messages counts as complete. */
export function getBatchDeadline(messages: readonly WaitingMessage[], windowMs = messages.at(-1)!.gatherMs): number {
  return windowMs ? Math.min(messages.at(-1)!.at + windowMs, messages[0]!.at + MAX_DEBOUNCE_WINDOWS * windowMs) : 0;
}
