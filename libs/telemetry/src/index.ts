export { MetricsService } from './metrics/metrics.service.js';
export { ClusterStatsService } from './stats/cluster-stats.service.js';
export { TelemetryModule } from './telemetry.module.js';
export { loadTracingSdk } from './tracing/load-tracing-sdk.js';
export { TracingModule } from './tracing/tracing.module.js';
export { TracingService } from './tracing/tracing.service.js';
export { WorkerStatus } from './worker-status.js';
