import { Module } from '@nestjs/common';
import { SessionQueueModule } from '#libs/session-queue';
import { TelemetryModule } from '#libs/telemetry';
import { AdminPagesService } from './admin-pages.service.js';
import { StatsController } from './stats.controller.js';

@Module({
  imports: [SessionQueueModule, TelemetryModule],
  controllers: [StatsController],
  providers: [AdminPagesService],
})
export class AdminModule {}
