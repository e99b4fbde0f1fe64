import { Test } from '@nestjs/testing';
import { ConfigModule, configSchema, Timings, type ConfigInput } from '#libs/config';
import {
  EventStore,
  EventStoreModule,
  HistoryService,
  LeaseRenewalService,
  SessionArchiveRepository,
  SessionListRepository,
  SessionQueryService,
} from '#libs/event-store';
import { RedisConnections, RedisModule } from '#libs/redis';
import { ArchiveModule } from '#libs/retention';

export interface EventStoreOptions {
  config?: ConfigInput;
  timings?: Timings;
  /** Further Nest modules. `app.get` returns their providers. */
  imports?: unknown[];
}

/** One process's event store, inside the test. */
export async function openEventStore(redisUrl: string, { config = {}, timings, imports = [] }: EventStoreOptions = {}) {
  const parsedConfig = configSchema.parse(config);
  const app = await Test.createTestingModule({
    imports: [
      ConfigModule.forRoot(parsedConfig, timings),
      RedisModule.forRoot(await RedisConnections.openConnections(redisUrl, parsedConfig)),
      EventStoreModule,
      ...(parsedConfig.archive ? [await ArchiveModule.forRoot(parsedConfig)] : []),
      ...imports,
    ],
  }).compile();
  await app.init();
  return {
    app,
    redis: app.get(RedisConnections),
    eventStore: app.get(EventStore),
    queries: app.get(SessionQueryService),
    history: app.get(HistoryService),
    leaseRenewal: app.get(LeaseRenewalService),
    archiveRepository: app.get(SessionArchiveRepository),
    sessionList: app.get(SessionListRepository),
    close: () => app.close(),
    [Symbol.asyncDispose]: () => app.close(),
  };
}
