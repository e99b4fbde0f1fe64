// Checks that one tenant or tool does not hurt the others. They span sessions.
import type { SessionEvent } from '#libs/session';
import type { Fault } from '../faults.ts';
import type { Violations } from './violation.ts';

export interface HeldInterval {
  startedAt: number;
  endedAt: number;
}

export interface Takeover {
  /** The previous owner's process, if a tool call has identified it. */
  pid?: number;
  at: number;
}

/** When a worker held a run of the session. It omits an owner that crashed, because the log does not say when. */
export function getHeldIntervals(log: SessionEvent[]): HeldInterval[] {
  const intervals: HeldInterval[] = [];
  let startedAt: number | undefined;
  for (const { type, at } of log) {
    if (type === 'run.started' || type === 'run.resumed') startedAt = at;
    if (startedAt !== undefined && (type === 'run.ended' || type === 'run.released' || type === 'run.delayed')) {
      intervals.push({ startedAt, endedAt: at });
      startedAt = undefined;
    }
  }
  return intervals;
}

/** Checks that at most `concurrency` of a tenant's `intervals` overlap. */
export function* checkConcurrency(intervals: HeldInterval[], concurrency: number): Violations {
  let endTimes: number[] = [];
  for (const { startedAt, endedAt } of intervals.toSorted((a, b) => a.startedAt - b.startedAt)) {
    endTimes = [...endTimes, endedAt].filter((at) => at > startedAt);
    if (endTimes.length > concurrency)
      yield ['not isolated', `${endTimes.length} runs were held at ${startedAt}, with a concurrency of ${concurrency}`];
  }
}

export const findTakeoverCause = ({ pid, at }: Takeover, faults: Fault[]): Fault | undefined =>
  faults.findLast((fault) => fault.pid && fault.pid === pid && fault.at < at);

/** Checks that a worker whose event loop is blocked keeps its runs. */
export function* checkTakeovers(takeovers: Takeover[], faults: Fault[]): Violations {
  for (const takeover of takeovers) {
    if (findTakeoverCause(takeover, faults)?.kind === 'block-worker')
      yield ['not isolated', `worker ${takeover.pid} lost a run at ${takeover.at}, after a tool blocked it`];
  }
}

/** Checks that a process logged no error, and each stray error against the call that left it. */
export function* checkProcessOutput(output: string): Violations {
  for (const line of output.split('\n')) {
    const callId = /Stray error of (\w+)/.exec(line)?.[1];
    if (callId && !line.includes(`"callId":"${callId}"`)) yield ['not isolated', `${callId} is not named in ${line}`];
    if (/"level":(50|60|"error"|"fatal")/.test(line)) yield ['service error', line];
  }
}
