import { Module, type DynamicModule } from '@nestjs/common';
import { RedisConnections } from './redis-connections.js';

@Module({})
export class RedisModule {
  static forRoot(connections: RedisConnections): DynamicModule {
    const provider = { provide: RedisConnections, useValue: connections };
    return { module: RedisModule, global: true, providers: [provider], exports: [provider] };
  }
}
