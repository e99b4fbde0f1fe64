import { Module, type DynamicModule } from '@nestjs/common';
import { readManifest } from '#libs/common';
import { Config } from '#libs/config';
import { RunTracker } from '../run-tracker.js';
import { TelemetryModule } from '../telemetry.module.js';
import { WorkerStatus } from '../worker-status.js';
import { loadTracingSdk } from './load-tracing-sdk.js';
import { TracingService } from './tracing.service.js';

@Module({})
export class TracingModule {
  /** Provides `TracingService`, and loads OpenTelemetry's optional packages, only if the environment enables traces. */
  static async forRoot(role: string): Promise<DynamicModule> {
    const sdk = await loadTracingSdk();
    if (!sdk) return { module: TracingModule };

    const provider = {
      provide: TracingService,
      inject: [Config, RunTracker, { token: WorkerStatus, optional: true }],
      useFactory(config: Config, runTracker: RunTracker, worker?: WorkerStatus): TracingService {
        const options = { exporter: new sdk.OTLPTraceExporter(), config, role, version: readManifest().version };
        return new sdk.OtelTracingService(options, runTracker, worker);
      },
    };
    return {
      module: TracingModule,
      global: true,
      imports: [TelemetryModule],
      providers: [provider],
      exports: [provider],
    };
  }
}
