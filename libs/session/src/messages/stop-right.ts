// Which effects require the `stop` right. They are detected in a command's events, so every command is covered.
import type { EventData } from '../events.js';
import type { SessionState } from '../state.js';
import { isSameAuthor, type Author } from './message.js';
import type { QueueSettings } from './settings.js';

/** Whether `events` cancel, drop, supersede or abort the work of a sender other than that of `origin`. */
export function endsOtherSendersWork(state: SessionState, events: readonly EventData[], origin: Author): boolean {
  const isFromOtherSender = (message: Author): boolean => !isSameAuthor(message, origin);
  const hasEvent = (type: EventData['type']): boolean => events.some((event) => event.type === type);
  if (hasEvent('run.aborting') && state.run!.unanswered.some(isFromOtherSender)) return true;
  // A stop discards the summaries, which do not record their senders' ids.
  if (hasEvent('session.stopped') && state.summaries.length > 0) return true;

  const endedIds = new Set(events.flatMap((event) => (event.type === 'task.ended' ? event.taskId : [])));
  if (state.tasks?.some((task) => endedIds.has(task.id) && isFromOtherSender(task.origin))) return true;

  const settledIds = new Set(events.flatMap((event) => (event.type === 'message.settled' ? event.messageId : [])));
  return state.waiting.some((message) => settledIds.has(message.id) && isFromOtherSender(message));
}

/** Whether `events` change the settings so that later messages interrupt or evict where they did not before. */
export function enablesInterruptOrEviction(
  state: SessionState,
  events: readonly EventData[],
  defaults: QueueSettings,
): boolean {
  const change = events.find((event) => event.type === 'settings.changed');
  if (!change) return false;
  const previous = { ...defaults, ...state.settings };
  const next = { ...defaults, ...change.settings };
  if (next.mode === 'interrupt' && previous.mode !== 'interrupt') return true;
  return next.drop !== 'new' && (next.drop !== previous.drop || next.cap < previous.cap);
}

/** Whether `events` lower the cap or lengthen the debounce, both of which apply to every sender's messages. */
export function throttlesQueue(state: SessionState, events: readonly EventData[], defaults: QueueSettings): boolean {
  const previous = { ...defaults, ...state.settings };
  return events.some((event) => {
    if (event.type === 'message.received') return (event.debounceMs ?? 0) > previous.debounceMs;
    if (event.type !== 'settings.changed') return false;
    const next = { ...defaults, ...event.settings };
    return next.cap < previous.cap || next.debounceMs > previous.debounceMs;
  });
}
