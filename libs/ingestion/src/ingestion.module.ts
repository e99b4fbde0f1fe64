import { Module } from '@nestjs/common';
import { SessionQueueModule } from '#libs/session-queue';
import { ApprovalService } from './approval.service.js';
import { ChatMigrationRepository } from './chat-migration.repository.js';
import { DeliveryRetryService } from './delivery-retry.service.js';
import { IngestionService } from './ingestion.service.js';
import { OperatorService } from './operator.service.js';
import { RetryService } from './retry.service.js';
import { RewindService } from './rewind.service.js';
import { RouteAccessService } from './routes/route-access.service.js';
import { RouteClaimRepository } from './routes/route-claim.repository.js';
import { ScheduleService } from './schedule.service.js';
import { SenderRateLimiter } from './sender-rate-limiter.js';

@Module({
  imports: [SessionQueueModule],
  providers: [
    IngestionService,
    SenderRateLimiter,
    ApprovalService,
    OperatorService,
    RetryService,
    DeliveryRetryService,
    RewindService,
    ScheduleService,
    RouteAccessService,
    RouteClaimRepository,
    ChatMigrationRepository,
  ],
  exports: [
    ChatMigrationRepository,
    IngestionService,
    ApprovalService,
    OperatorService,
    RetryService,
    DeliveryRetryService,
    RewindService,
    ScheduleService,
  ],
})
export class IngestionModule {}
