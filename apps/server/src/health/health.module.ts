import { Module } from '@nestjs/common';
import { TelemetryModule } from '#libs/telemetry';
import { HealthController } from './health.controller.js';
import { MetricsController } from './metrics.controller.js';
import { ShutdownState } from './shutdown-state.js';

@Module({
  imports: [TelemetryModule],
  controllers: [MetricsController, HealthController],
  providers: [ShutdownState],
  exports: [ShutdownState],
})
export class HealthModule {}
