import { Module } from '@nestjs/common';
import { SessionQueueModule } from '#libs/session-queue';
import { RetentionRepository } from './retention.repository.js';
import { RetentionScheduler } from './retention.scheduler.js';
import { RetentionService } from './retention.service.js';
import { SessionEraser } from './session-eraser.js';

/** Export, import and erasure. */
@Module({ imports: [SessionQueueModule], providers: [RetentionService, SessionEraser], exports: [RetentionService] })
export class RetentionModule {}

/** Archives and expires idle sessions. For workers. */
@Module({ imports: [SessionQueueModule], providers: [RetentionRepository, RetentionScheduler, SessionEraser] })
export class RetentionSchedulerModule {}
