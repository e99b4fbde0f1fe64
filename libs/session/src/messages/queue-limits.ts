// The limits on a session's waiting messages: their count and their total length.
import { CommandRejectedError } from '../errors.js';
import type { EventData } from '../events.js';
import type { SessionState } from '../state.js';
import { awaitsTranscript } from '../transcription/speech.js';
import { discardMessages } from './context.js';
import { NOTICES } from './notices.js';
import { hasPriority } from './due-messages.js';
import { MAX_WAITING_CHARS, type QueueSettings } from './settings.js';

const MAX_DEFERRED_CHARS = 2_000_000;
const SIZE_LIMITS = {
  waiting: { maxChars: MAX_WAITING_CHARS, description: 'wait' },
  scheduled: { maxChars: MAX_DEFERRED_CHARS, description: 'wait with scheduledAt' },
  context: { maxChars: MAX_DEFERRED_CHARS, description: 'wait with wake: false' },
};

export function applyDropPolicy(state: SessionState, { cap, drop }: QueueSettings): EventData[] {
  if (state.waiting.length < cap) return [];
  const queued = state.waiting.filter((message) => !hasPriority(message) && !message.offered);
  if (queued.length < cap) return [];
  if (drop === 'new') {
    throw new CommandRejectedError(
      'queue-full',
      `The session's queue is full: ${queued.length} waiting, and its cap is ${cap}.`,
    );
  }
  const oldest = queued.slice(0, queued.length - cap + 1);
  return oldest.flatMap((message) =>
    drop === 'old' || message.task
      ? discardMessages([message], 'dropped', NOTICES.dropped)
      : discardMessages([message], 'summarized', NOTICES.summarized),
  );
}

/** `list` is where the message waits. Each has its own limit, so that deferred messages hold up no other. */
export function assertQueueSizeLimit(
  text: string,
  state: SessionState,
  list: keyof typeof SIZE_LIMITS = 'waiting',
  replacedId?: string,
): void {
  const { maxChars, description } = SIZE_LIMITS[list];
  const charCount = (state[list] ?? []).reduce(
    (sum, message) => (message.id === replacedId ? sum : sum + message.text.length),
    text.length,
  );
  if (charCount > maxChars)
    throw new CommandRejectedError(
      'queue-full',
      `The session's queue is full: at most ${maxChars} characters may ${description}.`,
    );
}

/** Interrupts are outside the cap because each supersedes the last, which one that awaits its transcript is not. */
export function assertTranscriptionCapacity({ waiting }: SessionState, { cap }: QueueSettings): void {
  if (waiting.filter(awaitsTranscript).length < cap) return;
  throw new CommandRejectedError('queue-full', `The session's queue is full: ${cap} voice notes await transcription.`);
}
