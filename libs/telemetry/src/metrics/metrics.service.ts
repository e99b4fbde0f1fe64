import { Injectable, Optional } from '@nestjs/common';
import type { Counter } from 'prom-client';
import { StorageUnavailableError } from '#libs/redis';
import { ClusterStatsService } from '../stats/cluster-stats.service.js';
import { WorkerStatus } from '../worker-status.js';
import { Instruments } from './instruments.js';

/** Serves the metrics in Prometheus's text format. */
@Injectable()
export class MetricsService {
  constructor(
    private readonly instruments: Instruments,
    private readonly clusterStats: ClusterStatsService,
    @Optional() private readonly worker?: WorkerStatus,
  ) {}

  get contentType(): string {
    return this.instruments.registry.contentType;
  }

  /** A rejected request leaves no event, so `MetricsRecorder` cannot count it. */
  countRejection(code: string): void {
    this.instruments.requestsRejected.inc({ code });
  }

  /** Succeeds while Redis is unavailable too, without `clusterGauges`. */
  async renderMetrics(): Promise<string> {
    await this.updateClusterGauges();
    this.updateProcessMetrics();
    this.updateModelGauges();
    return this.instruments.registry.metrics();
  }

  private async updateClusterGauges(): Promise<void> {
    const { clusterGauges: gauges, redisUp } = this.instruments;
    try {
      const { workers, backlog } = await this.clusterStats.getStats();
      redisUp.set(1);
      gauges.workers.set(workers.length);
      gauges.backlogSessions.set(backlog.sessions);
      gauges.backlogOldestSeconds.set(backlog.oldestMs / 1000);
      gauges.undeliveredSessions.set(backlog.undelivered);
      gauges.delayedRuns.set(backlog.delayed);
    } catch (error) {
      if (!(error instanceof StorageUnavailableError)) throw error;
      redisUp.set(0);
      for (const gauge of Object.values(gauges)) gauge.remove({});
    }
  }

  private updateModelGauges(): void {
    const { breakerOpen, learnedLimit } = this.instruments;
    learnedLimit.reset();
    // Two credentials of one model share a label.
    for (const [model, statuses] of Map.groupBy(this.worker?.getModelStatuses() ?? [], ({ name }) => name)) {
      breakerOpen.set({ model }, Number(statuses.some(({ isOpen }) => isOpen)));
      for (const status of statuses) if (status.learnedLimit) learnedLimit.inc({ model }, status.learnedLimit);
    }
  }

  private updateProcessMetrics(): void {
    const { activeRuns, runCapacity, busySeconds, cpuSeconds, memoryBytes } = this.instruments;
    const load = this.worker?.getLoad();
    const { user, system } = process.cpuUsage();
    activeRuns.set(load?.runs ?? 0);
    runCapacity.set(load?.capacity ?? 0);
    memoryBytes.set(process.memoryUsage.rss());
    setTotal(cpuSeconds, (user + system) / 1e6);
    setTotal(busySeconds, performance.eventLoopUtilization().active / 1000);
  }
}

function setTotal(counter: Counter<never>, total: number): void {
  counter.reset();
  counter.inc(total);
}
