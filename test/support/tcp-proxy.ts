import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { listenOnLoopback } from './listen.ts';

/** A loopback link to a port, which a test can break in the ways that networks break. */
export class TcpProxy {
  port = 0;
  /** Latency that is added to each reply. */
  replyDelayMs = 0;
  #state: 'open' | 'cut' | 'black-hole' = 'open';
  readonly #targets = new WeakSet<Socket>();
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true });

  static async start(targetPort: number): Promise<TcpProxy> {
    const proxy = new TcpProxy();
    proxy.#server.on('connection', (client) => {
      if (proxy.#state === 'cut') return void client.destroy();
      const target = connect({ port: targetPort, host: '127.0.0.1', noDelay: true });
      proxy.#targets.add(target);
      proxy.#forward(client, target);
      proxy.#forward(target, client);
    });
    proxy.port = await listenOnLoopback(proxy.#server);
    return proxy;
  }

  /** Closes every connection, and each new one until `restore`. */
  dropConnections(): void {
    this.#state = 'cut';
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Lets nothing through and tells neither end. As in a real partition, what was sent arrives after `restore`. */
  dropTraffic(): void {
    this.#state = 'black-hole';
    for (const socket of this.#sockets) socket.pause();
  }

  /** On the connections that are open now, requests still arrive but their replies are held until `restore`. */
  pauseReplies(): void {
    for (const socket of this.#sockets) if (this.#targets.has(socket)) socket.pause();
  }

  restoreTraffic(): void {
    this.#state = 'open';
    for (const socket of this.#sockets) socket.resume();
  }

  async stop(): Promise<void> {
    this.dropConnections();
    await once(this.#server.close(), 'close');
  }

  #forward(from: Socket, to: Socket): void {
    this.#sockets.add(from);
    from.on('data', (bytes) => {
      if (this.replyDelayMs > 0 && this.#targets.has(from)) setTimeout(() => to.write(bytes), this.replyDelayMs);
      else to.write(bytes);
    });
    from.on('error', () => to.destroy());
    from.on('close', () => {
      this.#sockets.delete(from);
      to.end();
    });
    if (this.#state === 'black-hole') from.pause();
  }
}
