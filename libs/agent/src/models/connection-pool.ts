import { buildConnector, Client, type Dispatcher } from 'undici';
import { createProxyAgent, selectProxyServer, type ProxyServer } from '#libs/common';

/**
 * An unbounded pool of keep-alive connections to one origin. undici's Pool scans every connection on each request,
 * keeps them all after a burst, and cannot abort a request that is still connecting.
 */
export class ConnectionPool {
  private readonly openClients = new Set<Dispatcher>();
  private readonly idleClients: Dispatcher[] = [];
  private readonly options: Client.Options;
  private readonly proxy?: ProxyServer;

  constructor(
    private readonly origin: string,
    idleTimeoutMs: number,
  ) {
    this.proxy = selectProxyServer(origin);
    // One connector, so that the connections share TLS sessions.
    // HTTP/2 is off, because undici would negotiate it, and each client here carries one request at a time.
    this.options = {
      connect: buildConnector({ allowH2: false }),
      allowH2: false,
      headersTimeout: idleTimeoutMs,
      bodyTimeout: idleTimeoutMs,
    };
  }

  acquireClient(): Dispatcher {
    return this.idleClients.pop() ?? this.createClient();
  }

  releaseClient(client: Dispatcher): void {
    if (this.openClients.has(client)) this.idleClients.push(client);
  }

  discardClient(client: Dispatcher): void {
    if (this.openClients.delete(client)) void client.destroy();
  }

  async close(): Promise<void> {
    this.idleClients.length = 0;
    await Promise.all([...this.openClients].map((client) => client.destroy()));
  }

  private createClient(): Dispatcher {
    const onDisconnect = (): void => {
      const index = this.idleClients.indexOf(client);
      if (index === -1) return;
      this.idleClients.splice(index, 1);
      this.discardClient(client);
    };
    const client = this.proxy
      ? this.createProxyClient(this.proxy, onDisconnect)
      : new Client(this.origin, this.options).on('disconnect', onDisconnect);
    this.openClients.add(client);
    return client;
  }

  /** An agent for each connection, so that destroying it also aborts a tunnel that is still opening. */
  private createProxyClient(proxy: ProxyServer, onDisconnect: () => void): Dispatcher {
    const { headersTimeout, bodyTimeout } = this.options;
    const factory = (origin: string | URL, options: Client.Options): Client =>
      new Client(origin, options).on('disconnect', onDisconnect);
    // A `Client` supplies its own origin, but an agent needs one in each request.
    return createProxyAgent(proxy, { headersTimeout, bodyTimeout, factory }).compose(
      (dispatch) => (request, handler) => dispatch({ ...request, origin: this.origin }, handler),
    );
  }
}
