import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { getProxyDispatcher, selectProxyServer } from '#libs/common';

/**
 * Forwards WebSocket connections from loopback through the proxy, because `@discordjs/ws` accepts a URL but no agent.
 * It forwards only to registered targets, each under a random path.
 */
export class WebSocketRelay implements Disposable {
  /** Called when a target cannot be connected to. */
  onError?: (error: unknown) => void;
  private readonly relayUrlsByTarget = new Map<string, string>();
  private readonly server = createServer((_, response) => response.writeHead(404).end());
  private origin = '';

  static async startRelay(): Promise<WebSocketRelay> {
    const relay = new WebSocketRelay();
    relay.server.on('upgrade', (request, socket) => void relay.forwardConnection(request, socket));
    await once(relay.server.listen(0, '127.0.0.1'), 'listening');
    relay.origin = `ws://127.0.0.1:${(relay.server.address() as AddressInfo).port}`;
    return relay;
  }

  /** The URL at which a client reaches `targetUrl`. */
  getClientUrl(targetUrl: string): string {
    if (!selectProxyServer(targetUrl)) return targetUrl;
    return this.relayUrlsByTarget.getOrInsertComputed(targetUrl, () => `${this.origin}/${randomUUID()}`);
  }

  findTargetUrl(clientUrl: string): string | undefined {
    return this.relayUrlsByTarget.entries().find(([, relayUrl]) => relayUrl === clientUrl)?.[0];
  }

  /** Open connections stay, so that their close frames are still forwarded. */
  [Symbol.dispose](): void {
    this.server.close();
  }

  private async forwardConnection(request: IncomingMessage, client: Duplex): Promise<void> {
    client.on('error', () => {});
    const [path, query = ''] = request.url!.split('?');
    const targetUrl = this.findTargetUrl(this.origin + path!);
    if (!targetUrl) return void client.destroy();
    try {
      const { origin, pathname } = new URL(targetUrl.replace(/^ws/, 'http'));
      const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => name.startsWith('sec-')));
      const options = { origin, path: `${pathname}?${query}`, headers, protocol: 'websocket' };
      const upstream = await getProxyDispatcher()!.upgrade(options);
      const headerLines = Object.entries(upstream.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      client.write(`HTTP/1.1 101 Switching Protocols\r\n${headerLines.join('')}\r\n`);
      pipeline(client, upstream.socket, client, () => {});
    } catch (error) {
      this.onError?.(error);
      client.destroy();
    }
  }
}
