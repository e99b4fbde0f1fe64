import { Module } from '@nestjs/common';
import { SchedulerModule } from '#libs/scheduler';
import { EventLogger } from './event-logger.js';
import { Instruments } from './metrics/instruments.js';
import { MetricsRecorder } from './metrics/metrics-recorder.js';
import { MetricsService } from './metrics/metrics.service.js';
import { RunTracker } from './run-tracker.js';
import { ClusterStatsService } from './stats/cluster-stats.service.js';
import { StatsAccumulator } from './stats/stats-accumulator.js';

@Module({
  imports: [SchedulerModule],
  providers: [
    Instruments,
    StatsAccumulator,
    RunTracker,
    MetricsRecorder,
    EventLogger,
    ClusterStatsService,
    MetricsService,
  ],
  exports: [ClusterStatsService, MetricsService, RunTracker],
})
export class TelemetryModule {}
