import type { SessionEvent } from '../events.js';

/** How long a run has worked since its last reply, as of the event at `at`. */
export interface TimeSpent {
  ms: number;
  at: number;
}

/** The time before a resume, a decision or a delay was spent waiting for a worker, a person or a model, and does not count. */
export function evolveTimeSpent({ ms, at }: TimeSpent, event: SessionEvent): TimeSpent {
  if (event.type === 'assistant.message' && event.toolCalls.length === 0) return { ms: 0, at: event.at };
  const wasWaiting = event.type === 'run.resumed' || event.type === 'approval.decided' || event.type === 'run.delayed';
  return { ms: wasWaiting ? ms : ms + Math.max(0, event.at - at), at: event.at };
}
