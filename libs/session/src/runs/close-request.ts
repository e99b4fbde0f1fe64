// A request that stays unanswered in the history would be carried out by the next run, so an entry closes it.
import type { EventData } from '../events.js';
import type { Mode } from '../messages/message.js';
import type { SessionState } from '../state.js';

export const CLOSING_TEXTS = {
  stopped: '[This request was stopped before I finished. I will not carry it out unless I am asked again.]',
  failed: '[This request failed before I finished. I will not carry it out unless I am asked again.]',
} as const;

/** A command's events, with the fields that close a request which no run will answer. */
export function addClosingFields(state: SessionState, events: EventData[]): EventData[] {
  if (!events.some(isAbnormalEnd)) return events;
  const { run, waiting } = state;
  const isOpen = state.hasOpenRequest && !run?.task && !events.some(({ type }) => type === 'history.cleared');
  // Each supersedes the one before, at once or when that has its transcript.
  const interrupt = waiting.findLast(({ mode }) => mode === 'interrupt');
  const hasInterrupt = !!interrupt || events.some((event) => getQueuedMode(event) === 'interrupt');

  return events.map((event) => {
    if (!isAbnormalEnd(event)) return event;
    if (event.type === 'message.settled') {
      // A newer interrupt records an older one that is an event, and keeps its context.
      const isReplaced = events.some((other) => getQueuedMode(other) === 'interrupt');
      if (event.messageId !== interrupt?.id || isReplaced) return event;
      // While the aborted run is active its calls may lack results, so its `run.ended` closes the request.
      return { ...event, discardsSuperseded: true, closingText: isOpen && !run ? CLOSING_TEXTS.stopped : undefined };
    }
    const isContextForInterrupt =
      event.outcome === 'aborted' && (event.reason === 'interrupt' || run?.isRewound) && hasInterrupt;
    if (!isOpen || isContextForInterrupt) return event;
    return { ...event, closingText: event.outcome === 'failed' ? CLOSING_TEXTS.failed : CLOSING_TEXTS.stopped };
  });
}

function getQueuedMode(event: EventData): Mode | undefined {
  if (event.type === 'message.due') return event.message.mode;
  return event.type === 'message.received' ? event.mode : undefined;
}

type EndEvent = Extract<EventData, { type: 'run.ended' | 'message.settled' }>;

const isAbnormalEnd = (event: EventData): event is EndEvent =>
  event.type === 'run.ended'
    ? event.outcome !== 'completed'
    : event.type === 'message.settled' && ['cancelled', 'recorded', 'failed'].includes(event.status);
