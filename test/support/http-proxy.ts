import { createServer } from 'node:http';
import { connect, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { listenOnLoopback } from './listen.ts';

export const PROXY_PASSWORD = 'p@ss-secret';

/** A CONNECT proxy that requires credentials, and refuses every target but those given to `mapUrl`. */
export class HttpProxy {
  /** With its credentials. */
  url = '';
  /** The host name of each tunnel that was opened. */
  readonly tunnelHosts: string[] = [];
  readonly sockets = new Set<Socket>();
  /** Leaves CONNECT requests without a response. */
  isStalled = false;
  readonly #portsByTarget = new Map<string, number>();
  readonly #server = createServer((_, response) => response.writeHead(403).end());

  async start(): Promise<this> {
    this.#server.on('connect', ({ url, headers }, client: Socket) => {
      this.sockets.add(client);
      client.on('error', () => {}).on('close', () => this.sockets.delete(client));
      if (this.isStalled) return void client.resume().on('end', () => client.destroy());
      const port = this.#portsByTarget.get(url!);
      const isAuthorized = headers['proxy-authorization'] === `Basic ${btoa(`user:${PROXY_PASSWORD}`)}`;
      if (!isAuthorized || !port) return void client.end(`HTTP/1.1 ${isAuthorized ? 403 : 407} Refused\r\n\r\n`);
      this.tunnelHosts.push(url!.split(':')[0]!);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(client, connect(port, '127.0.0.1'), client, () => {});
    });
    this.url = `http://user:${encodeURIComponent(PROXY_PASSWORD)}@127.0.0.1:${await listenOnLoopback(this.#server)}`;
    return this;
  }

  /** Returns `loopbackUrl` with the host `name.test`, which only this proxy can reach. */
  mapUrl(name: string, loopbackUrl: string): string {
    const { port } = new URL(loopbackUrl);
    this.#portsByTarget.set(`${name}.test:${port}`, Number(port));
    return loopbackUrl.replace('127.0.0.1', `${name}.test`);
  }

  stop(): void {
    this.#server.close();
    for (const socket of this.sockets) socket.destroy();
  }
}
