import type { Duplex } from 'node:stream';
import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import { HostTools } from '#libs/agent';
import type { ProcessRole } from '#libs/common';
import { HostAccess } from './auth/host-access.js';
import { ApiModule } from './roles/api.module.js';

/** What a host application gives the server that runs in its process. */
export interface Embedding {
  /** The server's ends of the host's in-memory connections. */
  hostConnections: WeakSet<Duplex>;
  hostTools?: HostTools;
  /** Whether the `OTEL_` variables, which may be meant for the host alone, apply to steerq too. */
  isTracingEnabled: boolean;
}

/** Adds the host's tools, and the routes that the host calls in every role. */
@Module({ imports: [ApiModule] })
export class EmbeddingModule {
  static forRoot(role: ProcessRole, { hostConnections, hostTools }: Embedding): DynamicModule {
    const providers: Provider[] = [{ provide: HostAccess, useValue: new HostAccess(role, hostConnections) }];
    if (hostTools) providers.push({ provide: HostTools, useValue: hostTools });
    return { module: EmbeddingModule, global: true, providers, exports: providers };
  }
}
