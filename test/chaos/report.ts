import type { SessionEvent } from '#libs/session';
import {
  checkConcurrency,
  checkProcessOutput,
  checkSession,
  checkTakeovers,
  findTakeoverCause,
  getHeldIntervals,
  UsageTotals,
  type HeldInterval,
  type Takeover,
  type UsageRow,
  getLongestDeliveryStallMs,
  getLongestStallMs,
  VIOLATIONS,
  type Violation,
} from './checker/index.ts';
import type { Fault } from './faults.ts';
import { CounterMap, TENANT_CONCURRENCY, TENANTS, TOOLS, type SessionRecord, type SummaryInputs } from './records.ts';

const EXAMPLES_PER_KIND = 3;
const TAKEOVER_TARGET_MS = 5000;
/** The grace period after Redis recovers, during which workers do not take over runs. */
const TAKEOVER_GRACE_MS = 2500;

/** The violations and statistics of a chaos run. */
export class Report {
  readonly violations: Violation[] = [];
  readonly failedSessions: { record: SessionRecord; log: SessionEvent[] }[] = [];
  readonly faults: Fault[];
  readonly summaries: SummaryInputs;
  readonly #rows = new Map<string, CounterMap>();
  readonly #takeovers: { from: string; at: number }[] = [];
  /** Maps the worker id in the event log to the process id reported by that worker's tool calls. */
  readonly #pids = new Map<string, number>();
  readonly #usage = new UsageTotals();
  /** Those of the tenant that has a concurrency. */
  readonly #heldIntervals: HeldInterval[] = [];
  #longestStallMs = 0;
  #longestDeliveryStallMs = 0;

  constructor(faults: Fault[], retries: CounterMap, summaries: SummaryInputs) {
    this.summaries = summaries;
    this.#incrementCounter('checked', 'model calls', summaries.size);
    this.faults = faults;
    for (const { kind } of faults) this.#incrementCounter('faults', kind);
    this.#rows.set('client retries', retries);
  }

  addSession(record: SessionRecord, log: SessionEvent[]): void {
    const violations = checkSession(record, log, this.summaries).toArray();
    for (const [kind, detail] of violations) this.violations.push([kind, `${record.key}: ${detail}`]);
    if (violations.length > 0) this.failedSessions.push({ record, log });
    this.#longestDeliveryStallMs = Math.max(this.#longestDeliveryStallMs, getLongestDeliveryStallMs(log));
    this.#longestStallMs = Math.max(this.#longestStallMs, getLongestStallMs(log));
    this.#usage.addSession(record, log);
    if (record.tenant === TENANTS.limited) this.#heldIntervals.push(...getHeldIntervals(log));
    this.#incrementCounter('checked', 'sessions');
    this.#incrementCounter('tenants', record.tenant);
    this.#incrementCounter('session kinds', record.kind);
    this.#incrementCounter('checked', 'events', log.length);
    this.#incrementCounter('checked', 'model calls', record.prompts.size);
    this.#incrementCounter('checked', 'tool calls', record.executions.length);
    for (const { acknowledgedSeqs, edit, withdrawal } of record.sent) {
      this.#incrementCounter('checked', 'messages');
      if (acknowledgedSeqs.length > 1) this.#incrementCounter('checked', 'repeated ids');
      if (edit?.confirmed) this.#incrementCounter('checked', 'edits');
      if (withdrawal?.confirmed) this.#incrementCounter('checked', 'withdrawals');
    }

    let worker = '';
    for (const event of log) {
      this.#countEvent(event);
      if (event.type === 'run.resumed' && event.cause === 'crash') this.#takeovers.push({ from: worker, at: event.at });
      if ('owner' in event) worker = event.owner.split('.')[0]!;
      if (event.type === 'tool.started' && (event.name === TOOLS.plain || event.name === TOOLS.needsApproval)) {
        const execution = record.executions.find(({ callId }) => callId === event.callId);
        if (execution) this.#pids.set(worker, execution.pid);
      }
      if (event.type === 'tool.finished' && event.result.outcome === 'unknown') {
        const isLate = record.executions.some(({ callId, at }) => callId === event.callId && at > event.at);
        if (isLate) this.#incrementCounter('tool results', 'unknown and run afterwards');
      }
    }
  }

  /** Call after the last `addSession`. */
  checkTotals(usageRows: UsageRow[]): void {
    this.violations.push(
      ...this.#usage.checkRows(usageRows),
      ...checkConcurrency(this.#heldIntervals, TENANT_CONCURRENCY),
      ...checkTakeovers(this.#getTakeovers(), this.faults),
    );
    for (const { runCount, inputTokens, outputTokens } of usageRows) {
      this.#incrementCounter('usage', 'runs', runCount);
      this.#incrementCounter('usage', 'tokens', inputTokens + outputTokens);
    }
  }

  addProcessOutput(output: string): void {
    this.violations.push(...checkProcessOutput(output));
    this.#incrementCounter('tool faults', 'stray errors', output.split('left an error unhandled').length - 1);
    this.#incrementCounter('tool faults', 'blocks', output.split('The event loop is blocked').length - 1);
  }

  toString(): string {
    const filterViolations = (expectedKind: string) => this.violations.filter(([kind]) => kind === expectedKind);
    const formatCounts = (counters: CounterMap) =>
      [...counters.keys()].sort().map((name) => `${name} ${counters.get(name)}`);
    const rows = [
      ...[...this.#rows.keys()]
        .sort()
        .map((title) => [title, formatCounts(this.#rows.get(title)!).join(', ') || 'none']),
      ...this.#formatTakeoverRows(),
      [
        'longest stall',
        `runs ${formatSeconds(this.#longestStallMs)}, deliveries ${formatSeconds(this.#longestDeliveryStallMs)}`,
      ],
      ['violations', VIOLATIONS.map((kind) => `${kind} ${filterViolations(kind).length}`).join(', ')],
      ...VIOLATIONS.flatMap((kind) => filterViolations(kind).slice(0, EXAMPLES_PER_KIND)),
    ];
    return rows.map(([title, text]) => `${`${title}:`.padEnd(17)} ${text}`).join('\n');
  }

  #countEvent(event: SessionEvent): void {
    if (event.type === 'message.received') this.#incrementCounter('modes', event.mode ?? 'command');
    if (event.type === 'message.received' && event.kind) this.#incrementCounter('background', 'events');
    if (event.type === 'message.due') this.#incrementCounter('background', 'scheduled messages');
    if (event.type === 'schedule.fired') this.#incrementCounter('background', 'cron occurrences');
    if (event.type === 'task.ended') this.#incrementCounter('tasks', event.outcome);
    if (event.type === 'message.settled') this.#incrementCounter('statuses', event.status);
    if (event.type === 'run.ended') this.#incrementCounter('runs', event.code ?? event.outcome);
    if (event.type === 'run.delayed') this.#incrementCounter('delays', event.reason);
    if (event.type === 'delivery.completed') this.#incrementCounter('checked', 'deliveries');
    if (event.type === 'run.resumed') this.#incrementCounter('resumes', event.cause);
    if (event.type === 'tool.finished') this.#incrementCounter('tool results', event.result.outcome);
    if (event.type === 'approval.decided') this.#incrementCounter('approvals', event.decision);
    if (event.type === 'history.compacted') this.#incrementCounter('checked', 'compactions');
    if (event.type === 'history.repaired') this.#incrementCounter('checked', 'repairs');
    if (event.type === 'trial.started') this.#incrementCounter('checked', 'trials');
  }

  #incrementCounter(row: string, name: string, count = 1): void {
    if (!this.#rows.has(row)) this.#rows.set(row, new CounterMap());
    this.#rows.get(row)!.increment(name, count);
  }

  #getTakeovers(): Takeover[] {
    return this.#takeovers.map(({ from, at }) => ({ pid: this.#pids.get(from), at }));
  }

  /** Takeover latency: the time from the fault on a run's worker to the run's `run.resumed`. */
  #formatTakeoverRows(): string[][] {
    const groups = new Map<string, number[]>();
    /** The time of each fault's last take-over, where that missed the target. */
    const slowTakeovers = new Map<Fault, number>();
    for (const takeover of this.#getTakeovers()) {
      const { at } = takeover;
      const cause = findTakeoverCause(takeover, this.faults);
      if (!cause) continue;
      const overlapsRedisOutage = this.faults.some(
        (fault) => fault.kind === 'kill-redis' && fault.at < at && fault.recoveredAt + TAKEOVER_GRACE_MS > cause.at,
      );
      const group = overlapsRedisOutage
        ? 'across a Redis restart'
        : `after ${cause.kind === 'kill-worker' ? 'a kill' : 'a freeze or partition'}`;
      if (!groups.has(group)) groups.set(group, []);
      groups.get(group)!.push(at - cause.at);
      if (at - cause.at > TAKEOVER_TARGET_MS) slowTakeovers.set(cause, Math.max(slowTakeovers.get(cause) ?? 0, at));
    }
    const rows = [...groups.keys()].sort().map((group) => {
      const times = groups.get(group)!.sort((a, b) => a - b);
      const formatQuantile = (quantile: number) => formatSeconds(times[Math.ceil(times.length * quantile) - 1]!);
      return [
        'take-over',
        `${group}: ${times.length} runs, median ${formatQuantile(0.5)}, p99 ${formatQuantile(0.99)}, longest ${formatQuantile(1)}`,
      ];
    });
    return [
      ...rows,
      ...slowTakeovers.entries().map(([cause, at]) => ['slow take-over', this.#formatTimeline(cause, at)]),
    ];
  }

  /** The faults that overlap a take-over, in milliseconds from its cause. */
  #formatTimeline(cause: Fault, takeoverAt: number): string {
    const overlappingFaults = this.faults
      .filter((fault) => fault !== cause && fault.at < takeoverAt && fault.recoveredAt > cause.at - TAKEOVER_GRACE_MS)
      .map(({ kind, at, recoveredAt }) => `${kind} ${at - cause.at}..${recoveredAt - cause.at}`);
    return `${takeoverAt - cause.at} ms after ${cause.kind}, with ${overlappingFaults.join(', ') || 'no other fault'}`;
  }
}

export const formatSeconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
