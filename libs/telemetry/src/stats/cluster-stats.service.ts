import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { Injectable, Optional, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';
import type { Counts, Stats, StatsPoint, WorkerStats } from '#libs/session';
import { runPeriodically } from '#libs/common';
import { logger } from '#libs/common/logger';
import { DeadlineIndex } from '#libs/event-store';
import { RedisConnections, type Script } from '#libs/redis';
import { RUN_SCHEDULER, SchedulerRepository } from '#libs/scheduler';
import { WorkerStatus } from '../worker-status.js';
import { createZeroCounts, StatsAccumulator } from './stats-accumulator.js';

const STATS_KEY = 'steerq:stats';
const REPORT_INTERVAL_MS = 2000;
/** A worker that has missed three reports is considered dead. */
const WORKER_TIMEOUT_MS = 3.5 * REPORT_INTERVAL_MS;
const STEP_MS = 10_000;
const STEP_COUNT = 90;

interface StatsReport {
  process: string;
  /** A sequence number, by which the script detects a resent report. */
  number: number;
  worker?: WorkerStats;
  counts?: Counts;
}

type ProcessEntry = Pick<StatsReport, 'number' | 'worker'> & { at: number };
type StepEntry = Partial<Counts> & { at: number };

/** Statistics over all processes. Each reports to Redis periodically, so that any of them can serve the totals. */
@Injectable()
export class ClusterStatsService implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly saveScript: Script<null>;
  private readonly getScript: Script<[now: number, jsonValues: string[]]>;
  private readonly processId = randomUUID();
  private readonly identity = { host: hostname(), pid: process.pid, startedAt: Math.round(performance.timeOrigin) };
  private readonly shutdownController = new AbortController();
  private reportCount = 0;

  constructor(
    private readonly redis: RedisConnections,
    private readonly deadlineIndex: DeadlineIndex,
    private readonly schedulers: SchedulerRepository,
    private readonly accumulator: StatsAccumulator,
    @Optional() private readonly worker?: WorkerStatus,
  ) {
    this.saveScript = redis.defineScript(new URL('scripts/saveStats.lua', import.meta.url));
    this.getScript = redis.defineScript(new URL('scripts/getStats.lua', import.meta.url));
  }

  onApplicationBootstrap(): void {
    const { signal } = this.shutdownController;
    void this.saveReport().then(() => runPeriodically(REPORT_INTERVAL_MS, signal, () => this.saveReport()));
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.shutdownController.abort();
    if (this.redis.isReachable) await this.saveReport();
  }

  async getStats(): Promise<Stats> {
    const [[now, jsonValues], backlog] = await this.redis.runWithTimeout(() =>
      Promise.all([this.getScript([STATS_KEY]), this.getBacklog()]),
    );
    const workers: WorkerStats[] = [];
    const stepCounts = new Map<number, Partial<Counts>>();
    for (const entry of jsonValues.map((json) => JSON.parse(json) as ProcessEntry | StepEntry)) {
      if (!('number' in entry)) stepCounts.set(entry.at, entry);
      else if (entry.worker && now - entry.at < WORKER_TIMEOUT_MS) workers.push(entry.worker);
    }
    workers.sort((a, b) => a.startedAt - b.startedAt || a.id.localeCompare(b.id));

    const firstStepAt = now - (now % STEP_MS) - (STEP_COUNT - 1) * STEP_MS;
    const points = Array.from({ length: STEP_COUNT }, (_, index): StatsPoint => {
      const stepAt = firstStepAt + index * STEP_MS;
      return { at: stepAt, ...createZeroCounts(), ...stepCounts.get(stepAt) };
    });
    return { at: now, workers, backlog, stepMs: STEP_MS, points };
  }

  private async getBacklog(): Promise<Stats['backlog']> {
    const [overdue, [queuedCount, queuedMs]] = await Promise.all([
      this.deadlineIndex.getBacklog(),
      this.schedulers.getBacklog(RUN_SCHEDULER),
    ]);
    return { ...overdue, sessions: overdue.sessions + queuedCount, oldestMs: Math.max(overdue.oldestMs, queuedMs) };
  }

  /** The report at shutdown has no `worker`, which removes this process from the list of workers. */
  private async saveReport(): Promise<void> {
    const counts = this.accumulator.drainCounts();
    if (!counts && !this.worker) return;
    const load = this.shutdownController.signal.aborted ? undefined : this.worker?.getLoad();
    const worker = load && { ...this.identity, ...load };
    const report: StatsReport = { process: this.processId, number: ++this.reportCount, worker, counts };
    try {
      await this.saveScript([STATS_KEY], [JSON.stringify(report), STEP_MS, STEP_COUNT * STEP_MS]);
    } catch (error) {
      logger.debug({ err: error }, 'Could not report statistics');
    }
  }
}
