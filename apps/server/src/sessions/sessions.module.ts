import { Module } from '@nestjs/common';
import { IngestionModule } from '#libs/ingestion';
import { RetentionModule } from '#libs/retention';
import { HealthModule } from '../health/health.module.js';
import { AttachmentsController } from './attachments.controller.js';
import { EventStreamService } from './event-stream.service.js';
import { EventsController } from './events.controller.js';
import { HistoryController } from './history.controller.js';
import { LongPollService } from './long-poll.service.js';
import { MessagesController } from './messages.controller.js';
import { RetentionController } from './retention.controller.js';
import { SessionsController } from './sessions.controller.js';
import { SessionsService } from './sessions.service.js';
import { SnapshotController } from './snapshot.controller.js';

@Module({
  imports: [RetentionModule, IngestionModule, HealthModule],
  controllers: [
    MessagesController,
    HistoryController,
    SessionsController,
    EventsController,
    AttachmentsController,
    RetentionController,
    SnapshotController,
  ],
  providers: [SessionsService, LongPollService, EventStreamService],
  exports: [EventStreamService],
})
export class SessionsModule {}
