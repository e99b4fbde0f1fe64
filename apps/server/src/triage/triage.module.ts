import { Module } from '@nestjs/common';
import { IngestionModule } from '#libs/ingestion';
import { SchedulerModule } from '#libs/scheduler';
import { DeliveriesController } from './deliveries.controller.js';
import { TenantStatsService } from './tenant-stats.service.js';
import { TenantsController } from './tenants.controller.js';
import { TriageController } from './triage.controller.js';
import { TriageService } from './triage.service.js';

@Module({
  imports: [IngestionModule, SchedulerModule],
  controllers: [TriageController, DeliveriesController, TenantsController],
  providers: [TriageService, TenantStatsService],
})
export class TriageModule {}
