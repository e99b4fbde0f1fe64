import type { EventOf, SessionEvent } from '../events.js';
import type { FailureCode } from '../messages/message.js';

/** The messages that failed together, oldest first: with their run, at a repair that the run outlasted, or in transcription. */
export interface FailedRun {
  runId: string;
  failedAt: number;
  /** Absent in a log of 0.1.0. */
  code?: FailureCode;
  messageIds: string[];
}

/** The failed runs in `events`. Both are in reverse order, so a reader stops at the oldest that it needs. */
export async function* findFailedRuns(
  events: AsyncIterable<SessionEvent> | Iterable<SessionEvent>,
): AsyncGenerator<FailedRun> {
  let runEnd: EventOf<'run.ended'> | undefined;
  let settlements: EventOf<'message.settled'>[] = [];
  let untranscribed: EventOf<'message.settled'>[] = [];
  for await (const event of events) {
    // Voice notes that failed in a row count as one run, so that one `/retry` retries them all.
    const isUntranscribed = event.type === 'message.settled' && event.code?.startsWith('transcription-');
    if (isUntranscribed) untranscribed.unshift(event);
    else if (untranscribed[0] && !/^(delivery|transcription)\./.test(event.type)) {
      yield createFailedTranscription(untranscribed);
      untranscribed = [];
    }
    // Only deliveries lie between a repair, the messages that fail, and their run's end.
    if (event.type === 'delivery.queued') continue;
    if (event.type === 'message.settled' && event.status === 'failed' && !isUntranscribed) {
      settlements.unshift(event);
      continue;
    }
    if (runEnd) yield createFailedRun(runEnd, settlements);
    else if (event.type === 'history.repaired' && settlements[0])
      yield createFailedRun({ ...settlements[0], runId: event.runId }, settlements);
    runEnd = event.type === 'run.ended' && event.outcome === 'failed' ? event : undefined;
    settlements = [];
  }
  if (runEnd) yield createFailedRun(runEnd, settlements);
  if (untranscribed[0]) yield createFailedTranscription(untranscribed);
}

function createFailedTranscription(settlements: EventOf<'message.settled'>[]): FailedRun {
  const latest = settlements.at(-1)!;
  return createFailedRun({ ...latest, runId: `transcription:${latest.seq}` }, settlements);
}

const createFailedRun = (
  { runId, at, code }: Pick<EventOf<'run.ended'>, 'runId' | 'at' | 'code'>,
  settlements: EventOf<'message.settled'>[],
): FailedRun => ({ runId, failedAt: at, code, messageIds: settlements.map(({ messageId }) => messageId) });
