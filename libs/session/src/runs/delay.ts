// A run that cannot call its model, or lacks a tool list, waits in the log, without a worker.
import type { EventData, EventOf } from '../events.js';
import { RETRY_HINT } from '../messages/notices.js';
import type { RunState } from '../state.js';
import { describeDelayReason, type DelayReason } from './delay-reason.js';
import { terminateRun } from './terminate-run.js';

export interface DelayRequest {
  reason: DelayReason;
  /** The run waits in its model's queue, and a worker resumes it in turn. Otherwise it waits for a backoff. */
  isQueued?: boolean;
  retryAfterMs?: number;
  /** The model requests that have failed since the run's last assistant message. */
  attemptCount: number;
  /** How long the run may keep being delayed. Absent while it only waits for its turn at a model that responds. */
  timeoutMs?: number;
}

/** A run's delays since its last assistant message. */
export interface Delay {
  reason: DelayReason;
  since: number;
  attemptCount: number;
  expiresAt?: number;
  /** Both are present only while the run waits. */
  until?: number;
  queued?: true;
}

const MIN_BACKOFF_MS = 2000;
const MAX_EARLY_BACKOFF_MS = 8000;
/** A queued run also resumes by itself now and then, in case Redis has lost the queue. */
const QUEUED_DELAY_RANGE_MS = [60_000, 300_000] as const;
/** A shorter wait for a rate limit or a starting MCP server is not worth a notice. */
export const SILENT_DELAY_MS = 5000;

export function delayRun(run: RunState, request: DelayRequest, now: number): EventData[] {
  const { reason, isQueued, attemptCount, timeoutMs } = request;
  const deadline = timeoutMs === undefined ? undefined : (run.delay?.expiresAt ?? now + timeoutMs);
  // A wait for a turn never fails the run, but it must not restart the timeout of attempts that keep failing.
  const expiresAt = deadline ?? (attemptCount > 0 ? run.delay?.expiresAt : undefined);
  if (now >= (deadline ?? Infinity)) {
    const text = `No answer came in time, because ${describeDelayReason(reason)}. ${RETRY_HINT}.`;
    return terminateRun(run, text, reason === 'tools-unavailable' ? reason : 'model-unavailable');
  }

  const waitedMs = now - (run.delay?.since ?? now);
  const delayMs = getDelayMs(request, waitedMs);
  const silentMs = reason === 'model-unavailable' ? 0 : SILENT_DELAY_MS - waitedMs;
  const owesNotice = run.via !== undefined && !run.hasDelayNotice;
  // A queued run usually resumes long before its `until`, so the notice waits until the delay has proved long.
  const notifiesNow = owesNotice && (isQueued ? silentMs <= 0 : delayMs > silentMs);
  const until = Math.min(
    now + (owesNotice && !notifiesNow ? Math.min(delayMs, silentMs) : delayMs),
    deadline ?? Infinity,
  );
  const notice = notifiesNow
    ? `The answer is delayed, because ${describeDelayReason(reason)}. It will follow here.`
    : undefined;
  return [
    {
      type: 'run.delayed',
      runId: run.id,
      reason,
      until,
      attemptCount,
      expiresAt,
      queued: isQueued || undefined,
      isFirst: run.delay ? undefined : true,
      notice,
    },
    { type: 'run.released', runId: run.id },
  ];
}

export function evolveDelay(run: RunState, event: EventOf<'run.delayed'>): Partial<RunState> {
  const { reason, until, attemptCount, expiresAt, queued, notice, at } = event;
  const delay = { reason, until, attemptCount, expiresAt, queued, since: run.delay?.since ?? at };
  return notice ? { delay, hasDelayNotice: true } : { delay };
}

/** The backoff stays short for some minutes, and then grows to a minute over an hour. */
export function getDelayMs(
  { isQueued, retryAfterMs = 0 }: Pick<DelayRequest, 'isQueued' | 'retryAfterMs'>,
  waitedMs: number,
): number {
  const [minQueuedMs, maxQueuedMs] = QUEUED_DELAY_RANGE_MS;
  if (isQueued) return Math.min(Math.max(waitedMs, minQueuedMs), maxQueuedMs);
  return Math.ceil(Math.max(MIN_BACKOFF_MS, Math.min(waitedMs / 4, MAX_EARLY_BACKOFF_MS), waitedMs / 60, retryAfterMs));
}
