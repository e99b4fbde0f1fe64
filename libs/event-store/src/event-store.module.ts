import { Global, Module } from '@nestjs/common';
import { SessionArchiveRepository } from './archive/session-archive.repository.js';
import { DeadlineIndex } from './deadlines/deadline-index.js';
import { LeaseRenewalService } from './deadlines/lease-renewal.service.js';
import { EventStoreRepository } from './event-store.repository.js';
import { EventStore } from './event-store.service.js';
import { FeedLifecycleService } from './feed/feed-lifecycle.service.js';
import { FeedQueryService } from './feed/feed-query.service.js';
import { FeedRepository } from './feed/feed.repository.js';
import { HistoryService } from './history/history.service.js';
import { ThreadRepository } from './history/thread.repository.js';
import { PrivateValueRepository } from './private-values/private-value.repository.js';
import { PubSubService } from './pub-sub/pub-sub.service.js';
import { ConversationQueryService } from './queries/conversation-query.service.js';
import { FailureQueryService } from './queries/failure-query.service.js';
import { SessionQueryService } from './queries/session-query.service.js';
import { SessionListRepository } from './session-list/session-list.repository.js';
import { SessionListService } from './session-list/session-list.service.js';
import { SessionReindexer } from './session-list/session-reindexer.service.js';
import { TokenBudgetService } from './usage/token-budget.service.js';
import { UsageRepository } from './usage/usage.repository.js';

const EXPORTED_PROVIDERS = [
  EventStore,
  EventStoreRepository,
  DeadlineIndex,
  PubSubService,
  LeaseRenewalService,
  HistoryService,
  PrivateValueRepository,
  SessionArchiveRepository,
  SessionListRepository,
  SessionListService,
  SessionQueryService,
  ConversationQueryService,
  FailureQueryService,
  FeedQueryService,
  UsageRepository,
  TokenBudgetService,
];

@Global()
@Module({
  providers: [...EXPORTED_PROVIDERS, ThreadRepository, FeedRepository, FeedLifecycleService, SessionReindexer],
  exports: EXPORTED_PROVIDERS,
})
export class EventStoreModule {}
