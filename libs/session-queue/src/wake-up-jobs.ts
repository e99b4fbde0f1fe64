import { hash } from 'node:crypto';
import {
  DEFAULT_TENANT,
  getDebounceDeadline,
  truncateText,
  getNextRunTime,
  getNextRelay,
  getNextTranscription,
  getReadyMessages,
  getSuspension,
  getTimers,
  getTranscriptionDueTime,
  type Timer,
  isDebouncedMessage,
  type DelayReason,
  type SessionState,
  type WaitingMessage,
} from '#libs/session';

/** A timer's job is due this much early, and its worker waits out the rest: an idle Redis ends a delay up to 100 ms late. */
export const TIMER_LEAD_MS = 150;
const MAX_PREVIEW_MESSAGES = 20;
const MAX_PREVIEW_CHARS = 200;

/** What Bull Board shows. A worker reads only `session`, and asks the log for the rest. */
export interface WakeUpJobData {
  session: string;
  /** Absent for the default tenant. */
  tenant?: string;
  /** Absent when the work is due at once. */
  dueAt?: string;
  /** The active run, which must end first. */
  afterRun?: string;
  /** A run that is released, and how often it has been resumed. */
  resume?: [runId: string, resumeCount: number];
  reason?: DelayReason;
  /** The scheduled message, schedule or task timeout that is due. */
  timer?: Omit<Timer, 'dueAt'>;
  /** The `seq` of the event to pass on to a child session, or 0 for a child's result. */
  relay?: number;
  /** The id of the message to transcribe. */
  transcription?: string;
  count: number;
  messages: { id: string; seq: number; sender?: string; text: string }[];
}

export interface WakeUpJob {
  /** A digest of the data, so that every process gives the same work the same id. */
  id: string;
  name: 'followup' | 'collect' | 'start' | 'approval' | 'delay' | 'relay' | 'transcription' | Timer['kind'];
  dueAt: number;
  data: WakeUpJobData;
}

function createJob(
  session: string,
  state: SessionState,
  name: WakeUpJob['name'],
  dueAt: number,
  messages: WaitingMessage[],
  extraData?: Partial<WakeUpJobData>,
): WakeUpJob {
  const data = {
    session,
    tenant: state.tenant === DEFAULT_TENANT ? undefined : state.tenant,
    dueAt: dueAt ? new Date(dueAt).toISOString() : undefined,
    ...extraData,
    ...createPreview(messages),
  };
  return { id: `${name}-${hash('sha1', JSON.stringify(data), 'base64url')}`, name, dueAt, data };
}

/** They quote no text, because one whose removal failed would keep it until it is due. */
export const getTimerJobs = (session: string, state: SessionState): WakeUpJob[] =>
  getTimers(state).map(({ dueAt, ...timer }) => createJob(session, state, timer.kind, dueAt, [], { timer }));

/** The jobs that a session in this state should have, besides `getTimerJobs`. */
export function getWakeUpJobs(session: string, state: SessionState): WakeUpJob[] {
  const { run } = state;
  const waiting = getReadyMessages(state);
  const jobs: WakeUpJob[] = [];
  const addJob = (
    name: WakeUpJob['name'],
    dueAt: number,
    messages: WaitingMessage[],
    extraData?: Partial<WakeUpJobData>,
  ): unknown => jobs.push(createJob(session, state, name, dueAt, messages, extraData));

  const relay = getNextRelay(state);
  if (relay) addJob('relay', 0, [], { relay: relay.seq });
  const voiceNote = getNextTranscription(state);
  if (voiceNote) addJob('transcription', getTranscriptionDueTime(state), [], { transcription: voiceNote.id });

  const immediateMessages = waiting.filter((message) => !isDebouncedMessage(message));
  if (run && !run.owner) {
    const { cause, until } = getSuspension(run);
    const name = cause === 'handover' || !until ? 'start' : cause;
    addJob(name, until, [], {
      resume: [run.id, run.resumeCount],
      reason: cause === 'delay' ? run.delay!.reason : undefined,
    });
  }
  if (state.paused) return jobs;
  if (!run && immediateMessages.length > 0) addJob('start', getNextRunTime(state)!, immediateMessages);
  if (immediateMessages.length === waiting.length) return jobs;

  // A burst that is still being batched runs first, so a job that was due earlier could only be delayed again.
  const dueAt = Math.max(getDebounceDeadline(state), run ? 0 : getNextRunTime(state)!);
  for (const mode of ['followup', 'collect'] as const) {
    const messages = waiting.filter((message) => message.mode === mode && isDebouncedMessage(message));
    if (messages.length > 0) addJob(mode, dueAt, messages, { afterRun: run?.id });
  }
  return jobs;
}

const createPreview = (messages: WaitingMessage[]): Pick<WakeUpJobData, 'count' | 'messages'> => ({
  count: messages.length,
  messages: messages.slice(0, MAX_PREVIEW_MESSAGES).map(({ id, seq, sender, text }) => ({
    id,
    seq,
    sender: sender?.name ?? sender?.id,
    text: truncateText(text, MAX_PREVIEW_CHARS),
  })),
});
