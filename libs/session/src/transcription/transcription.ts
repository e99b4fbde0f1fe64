// A message waits in the queue for its transcript. A session's messages are transcribed one at a time, oldest first.
import type { EventData, EventOf } from '../events.js';
import { discardMessages } from '../messages/context.js';
import { hasPriority } from '../messages/due-messages.js';
import { truncateText } from '../messages/message.js';
import { NOTICES, RETRY_HINT, settleMessages } from '../messages/notices.js';
import { getDelayMs, SILENT_DELAY_MS } from '../runs/delay.js';
import type { SessionState, WaitingMessage } from '../state.js';
import { awaitsTranscript } from './speech.js';

export const MAX_TRANSCRIPT_CHARS = 100_000;

export type TranscriptionResult =
  | { outcome: 'transcribed'; text: string }
  | { outcome: 'unavailable'; retryAfterMs?: number; timeoutMs: number }
  // `reason` is a sentence for the sender.
  | { outcome: 'failed'; reason: string };

export interface TranscriptionReport {
  /** The message as the worker read it. `at` tells it from one with the same id in an erased log. */
  message: Pick<WaitingMessage, 'id' | 'at'>;
  result: TranscriptionResult;
}

export interface TranscriptionDelay {
  until: number;
  attemptCount: number;
  hasNotice?: true;
}

export const getNextTranscription = ({ waiting }: SessionState): WaitingMessage | undefined =>
  waiting.find(awaitsTranscript);

/** `Infinity` if no message awaits a transcript. */
export function getTranscriptionDueTime(state: SessionState): number {
  const message = getNextTranscription(state);
  return message ? (message.transcriptionDelay?.until ?? 0) : Infinity;
}

/** A report for a message that no longer awaits its transcript has no effect. */
export function decideTranscriptionReport(
  state: SessionState,
  { message: { id, at }, result }: TranscriptionReport,
  now: number,
): EventData[] {
  const message = state.waiting.find((other) => other.id === id && other.at === at && awaitsTranscript(other));
  if (!message) return [];
  switch (result.outcome) {
    case 'transcribed':
      return recordTranscript(state, message, result.text);
    case 'unavailable':
      return delayTranscription(message, result, now);
    case 'failed':
      return failTranscription(message, result.reason);
  }
}

function recordTranscript({ waiting }: SessionState, message: WaitingMessage, text: string): EventData[] {
  // One paragraph, so that the header can tell it from the caption.
  const transcript = truncateText(text.toWellFormed().replaceAll(/\s+/g, ' ').trim(), MAX_TRANSCRIPT_CHARS);
  if (transcript === '') return failTranscription(message, 'No speech was recognized in it.');
  // `interruptSession` has left it waiting, so that the interrupt's run gets its transcript as context.
  const isSuperseded =
    hasPriority(message) && waiting.some(({ mode, seq }) => mode === 'interrupt' && seq > message.seq);
  return [
    { type: 'message.transcribed', messageId: message.id, transcript, kind: message.kind },
    ...discardMessages(isSuperseded ? [message] : [], 'superseded', NOTICES.superseded),
  ];
}

function delayTranscription(
  message: WaitingMessage,
  { retryAfterMs, timeoutMs }: TranscriptionResult & { outcome: 'unavailable' },
  now: number,
): EventData[] {
  const { id: messageId, at, via, transcriptionDelay: previous } = message;
  // From its arrival, so that the timeouts of several messages do not add up.
  const expiresAt = at + timeoutMs;
  if (now >= expiresAt) {
    const notice = `The voice note was not transcribed in time, because transcription is unavailable. ${RETRY_HINT}.`;
    return settleMessages([message], 'failed', notice, 'transcription-unavailable');
  }
  const delayMs = getDelayMs({ retryAfterMs }, now - at);
  const attemptCount = (previous?.attemptCount ?? 0) + 1;
  const notifiesNow = via !== undefined && !previous?.hasNotice && (attemptCount > 1 || delayMs > SILENT_DELAY_MS);
  const notice = notifiesNow ? NOTICES.transcriptionDelayed : undefined;
  return [
    { type: 'transcription.delayed', messageId, until: Math.min(now + delayMs, expiresAt), attemptCount, notice },
  ];
}

const failTranscription = (message: WaitingMessage, reason: string): EventData[] =>
  settleMessages([message], 'failed', `The voice note was not transcribed. ${reason}`, 'transcription-failed');

export function evolveTranscription(
  { waiting }: SessionState,
  event: EventOf<'message.transcribed' | 'transcription.delayed'>,
): Partial<SessionState> {
  const updateMessage = (message: WaitingMessage): WaitingMessage => {
    if (event.type === 'message.transcribed')
      return { ...message, transcript: event.transcript, transcriptionDelay: undefined };
    const { until, attemptCount, notice } = event;
    const hasNotice = notice ? true : message.transcriptionDelay?.hasNotice;
    return { ...message, transcriptionDelay: { until, attemptCount, hasNotice } };
  };
  return { waiting: waiting.map((message) => (message.id === event.messageId ? updateMessage(message) : message)) };
}
