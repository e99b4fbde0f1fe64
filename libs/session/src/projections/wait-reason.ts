import { getReadyMessages, getSteerableMessages, hasPriority, isDebouncedMessage } from '../messages/due-messages.js';
import type { SessionState, WaitingMessage } from '../state.js';

/**
 * Why a message has not been taken by a run yet:
 * - `paused`: an operator answers in place of the agent.
 * - `transcription`: it or an earlier message awaits its transcript.
 * - `steering`: it joins the active run at that run's next boundary.
 * - `priority`: it starts the next run, ahead of the queue.
 * - `debounce`: it waits for the debounce window, and for the end of the active run if there is one.
 * - `queue`: it waits only for the end of the active run, or for a worker.
 */
export type WaitReason = 'paused' | 'transcription' | 'steering' | 'priority' | 'debounce' | 'queue';

export function getWaitReason(state: SessionState, message: WaitingMessage): WaitReason {
  const { run, paused } = state;
  if (paused) return 'paused';
  const readyMessages = getReadyMessages(state);
  if (readyMessages !== state.waiting && !readyMessages.includes(message)) return 'transcription';
  if (run && !run.abortReason && getSteerableMessages({ ...state, waiting: [message] }, run).length > 0) {
    return 'steering';
  }
  if (hasPriority(message)) return 'priority';
  return isDebouncedMessage(message) ? 'debounce' : 'queue';
}
