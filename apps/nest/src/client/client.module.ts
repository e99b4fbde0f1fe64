import { Global, Module } from '@nestjs/common';
import { SteerqService } from '../steerq.service.js';
import { InMemoryTransport } from './in-memory-transport.js';

/** It does not depend on the options, so the providers that `forRootAsync` injects may inject `SteerqService`. */
@Global()
@Module({
  providers: [
    InMemoryTransport,
    {
      provide: SteerqService,
      inject: [InMemoryTransport],
      useFactory: ({ clientOptions }: InMemoryTransport) => new SteerqService(clientOptions),
    },
  ],
  exports: [InMemoryTransport, SteerqService],
})
export class ClientModule {}
