import { describePendingApprovals } from '../approvals/approval.js';
import type { EventData } from '../events.js';
import { formatTaskName } from '../projections/describe-background-work.js';
import { describeDelayReason } from '../runs/delay-reason.js';
import type { SessionState } from '../state.js';
import { awaitsTranscript } from '../transcription/speech.js';
import { MODES, type FailureCode, type FinalStatus } from './message.js';
import type { QueueSettings } from './settings.js';

/** It has no full stop, so that a sentence can continue it. */
export const RETRY_HINT = 'Send /retry to try again';

export const NOTICES = {
  superseded: 'A newer message took over from this one.',
  stopped: 'Stopped before it was answered.',
  withdrawn: 'Withdrawn.',
  dropped: 'Dropped unread: the queue was full.',
  summarized: 'The queue was full, so the agent gets only the start of this message.',
  noAnswer: 'The agent finished without an answer.',
  answerTruncated: "The answer was cut off at the model's length limit. Ask for the rest, or for a shorter answer.",
  answeredElsewhere: 'This joined a run in another chat, and the answer went there.',
  crashLimit: `This run was given up, because it crashed or blocked the worker that ran it. ${RETRY_HINT}.`,
  contentRefused:
    "The model's provider refused this message, or a tool's result for it. That content is left out of the conversation. Try other wording.",
  contentOmitted: "The model's provider refused part of this conversation, so that part is left out from now on.",
  filesOmitted: 'The model refused one or more files, so it answered without them.',
  historyOmitted: "The model's provider refused the earlier conversation, so the agent no longer has it.",
  steerUsage: 'Usage: /steer TEXT adds TEXT to what the agent is doing now.',
  endsOtherSendersWork: "That would cancel another sender's work, which takes the right to /stop. Nothing changed.",
  throttlesQueue: 'A lower cap or a longer debounce affects everyone here, so it takes the right to /stop.',
  enablesInterruptOrEviction:
    'That would make later messages interrupt or drop others, which takes the right to /stop. Nothing changed.',
  chainStopped: 'The agent kept waking itself with tasks or reminders, so it was stopped. Write to it to go on.',
  transcriptionDelayed: 'The answer is delayed, because transcription is unavailable. It will follow here.',
  callEnded: 'The call has ended.',
  tasksUsage: 'Usage: /tasks lists the running tasks, and /tasks cancel ID cancels one.',
  newHistory: 'Started a new conversation.',
} as const;

export const settleMessages = (
  messages: readonly { id: string }[],
  status: FinalStatus,
  notice: string,
  code?: FailureCode,
): EventData[] => messages.map(({ id }) => ({ type: 'message.settled', messageId: id, status, notice, code }));

export function describeRetry(messageCount: number): string {
  if (messageCount === 0) return 'You have no failed message to retry here.';
  return messageCount === 1 ? 'Retrying your message.' : `Retrying your ${messageCount} messages.`;
}

export const describeSettings = ({ mode, debounceMs, cap, drop }: QueueSettings): string =>
  `Mode ${mode}, debounce ${debounceMs}ms, cap ${cap}, drop ${drop}.`;

export function describeWaitingMessages({ waiting }: SessionState): string {
  if (waiting.length === 0) return 'Nothing is waiting.';
  const counts = MODES.map((mode) => [waiting.filter((message) => message.mode === mode).length, mode]);
  const parts = counts.filter(([count]) => count).map((part) => part.join(' '));
  const summary = `${waiting.length} waiting: ${parts.join(', ')}.`;
  const voiceNote = waiting.find(awaitsTranscript);
  if (!voiceNote) return summary;
  return voiceNote.transcriptionDelay
    ? `${summary} A voice note is delayed, because transcription is unavailable.`
    : `${summary} A voice note is being transcribed.`;
}

export function describeRun({ run, paused }: SessionState, now: number): string {
  if (!run) return paused ? 'Paused: a person is answering.' : 'Idle.';
  const toolNames = new Set(run.openCalls?.filter((call) => call.started && !call.returned).map(({ name }) => name));
  const activity =
    toolNames.size > 0
      ? `using ${[...toolNames].join(', ')}`
      : `waiting for ${describePendingApprovals(run) ?? 'the model'}`;
  const seconds = Math.max(0, Math.round((now - run.startedAt) / 1000));
  if (run.delay?.until) return `Running for ${seconds}s, delayed because ${describeDelayReason(run.delay.reason)}.`;
  return `Running for ${seconds}s, ${run.abortReason ? 'stopping' : activity}.`;
}

export function describeStopResult({ run, waiting, tasks }: SessionState): string {
  const cancelledCount = waiting.filter(({ kind }) => kind !== 'event').length;
  const stopText = cancelledCount > 0 ? `Stopped, and cancelled ${cancelledCount} waiting.` : 'Stopped.';
  const text = run || waiting.length > 0 ? stopText : 'Nothing to stop.';
  if (!tasks?.length) return text;
  return `${text} Still running: ${tasks.map(formatTaskName).join(', ')}. Cancel one with /tasks cancel ID.`;
}
