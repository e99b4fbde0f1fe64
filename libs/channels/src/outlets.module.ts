import { Module } from '@nestjs/common';
import { IngestionModule } from '#libs/ingestion';
import { DeliveryModule } from './delivery/delivery.module.js';
import { BacklogRepository } from './inbound/backlog.repository.js';
import { ChatLineRepository } from './inbound/chat-line.repository.js';
import { CheckpointRepository } from './inbound/checkpoint.repository.js';
import { GroupHistoryService } from './inbound/group-history.service.js';
import { UpdateIngestionService } from './inbound/update-ingestion.service.js';
import { LeaderElectionService } from './leader-election.service.js';
import { OutletsService } from './outlets.service.js';
import { BridgeRepository } from './platforms/bridge/bridge.repository.js';

/** Runs the configured bots and webhooks: it ingests their updates, and delivers their outbox. */
@Module({
  imports: [IngestionModule, DeliveryModule],
  providers: [
    OutletsService,
    UpdateIngestionService,
    LeaderElectionService,
    CheckpointRepository,
    BacklogRepository,
    BridgeRepository,
    GroupHistoryService,
    ChatLineRepository,
  ],
  exports: [OutletsService],
})
export class OutletsModule {}
