import { AsyncLocalStorage } from 'node:async_hooks';
import type { Server } from 'node:http';
import { duplexPair, Readable, type Duplex } from 'node:stream';
import type { Socket } from 'node:net';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Pool, type Dispatcher } from 'undici';
import { SteerqError, type ClientOptions } from '#libs/client';

/** It appears in errors, and is never resolved. */
const ORIGIN = 'http://steerq.invalid';

export interface TransportTarget {
  basePath: string;
  /** Starts the server unless it has started. */
  getHttpServer(): Promise<Server>;
}

/**
 * Carries the client's requests to the embedded server over pairs of streams. The server handles each pair as a
 * connection, so streaming, backpressure and cancellation work as they do on a socket.
 */
@Injectable()
export class InMemoryTransport implements OnModuleInit {
  /** The server's ends. */
  readonly connections = new WeakSet<Duplex>();
  readonly clientOptions: ClientOptions = {
    url: ORIGIN,
    // The client passes a string, and its headers as a record.
    fetch: (url, init) => this.runInRootContext(() => this.sendRequest(url as string, init!)),
  };
  /** One request can start other sessions' runs, whose tools must not see the caller's `AsyncLocalStorage` stores. */
  readonly runInRootContext = AsyncLocalStorage.snapshot();
  private target!: TransportTarget;
  private state: 'created' | 'open' | 'draining' | 'closed' = 'created';
  private pool?: Pool;

  setTarget(target: TransportTarget): void {
    this.target = target;
  }

  onModuleInit(): void {
    this.state = 'open';
  }

  /** From now on the server ends each stream at once, so a reader would reconnect in vain. */
  beginShutdown(): void {
    this.state = 'draining';
  }

  /** Rejects the pending requests and all later ones. */
  async closeConnections(): Promise<void> {
    this.state = 'closed';
    await this.pool?.destroy();
  }

  private async sendRequest(url: string, { method = 'GET', body, signal, ...init }: RequestInit): Promise<Response> {
    const headers = init.headers as Record<string, string>;
    const isStream = headers.accept === 'text/event-stream';
    this.assertOpen(isStream);
    const server = await this.target.getHttpServer().catch((cause: unknown) => {
      throw new SteerqError(`steerq did not start: ${(cause as Error).message}`, { cause });
    });
    this.pool ??= this.createPool(server);
    const path = this.target.basePath + url.slice(ORIGIN.length);
    const response = await this.pool.request({ method, path, headers, body: body as string | undefined, signal });
    return createResponse(response, isStream);
  }

  private assertOpen(isStream: boolean): void {
    if (this.state === 'created')
      throw new SteerqError('SteerqService is unavailable until the application initializes. Call app.init() first.');
    if (this.state === 'closed' || (this.state === 'draining' && isStream))
      throw new SteerqError('steerq has stopped, because the application is shutting down.');
  }

  private createPool(server: Server): Pool {
    return new Pool(ORIGIN, {
      // The client has its own timeouts.
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (_options, onConnected) => {
        const [clientEnd, serverEnd] = duplexPair();
        clientEnd.on('close', () => serverEnd.destroy());
        this.connections.add(serverEnd);
        server.emit('connection', serverEnd);
        queueMicrotask(() => onConnected(null, clientEnd as Socket));
      },
    });
  }
}

async function createResponse(
  { statusCode: status, headers, body }: Dispatcher.ResponseData,
  isStream: boolean,
): Promise<Response> {
  const content = isStream ? (Readable.toWeb(body) as ReadableStream) : await body.arrayBuffer();
  return new Response(status === 204 ? null : content, { status, headers: headers as Record<string, string> });
}
