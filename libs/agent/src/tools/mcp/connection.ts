import { Client, ProtocolError, SdkHttpError, type CallToolResult, type Tool } from '@modelcontextprotocol/client';
import { logger } from '#libs/common/logger';
import type { McpServerConfig } from '#libs/config';
import { createTransport } from './transport.js';

const SETUP_TIMEOUT_MS = 60_000;
const MAX_PAGES = 1000;
const STREAM_ERROR_PREFIX = 'SSE stream disconnected';
/** `ToolRegistry` enforces the timeout, by aborting the call's signal. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

let lastConnectionId = 0;

/** A connection to a server, opened on first use. When it is lost, the next call makes a new one. */
export class McpConnection {
  /** Unique in the process, and new after each reconnection, so it identifies the server's state. */
  connectionId = 0;
  private current?: { client: Client; ready: Promise<void> };
  /** Clients whose HTTP session is lost, and which may still have calls in flight. */
  private readonly staleClients = new Set<Client>();
  /** Negotiation costs a second process for a stdio server, so it is used only after `initialize` is refused. */
  private negotiationMode: 'legacy' | 'auto' = 'legacy';
  private isClosed = false;

  constructor(
    private readonly name: string,
    private readonly config: McpServerConfig,
    /** Called when the server reports changed tools, or the connection is lost. */
    private readonly onListStale: () => void,
  ) {}

  get notifiesOfChanges(): boolean {
    return this.current?.client.getServerCapabilities()?.tools?.listChanged === true;
  }

  /** The SDK follows the cursors. */
  async listTools(): Promise<Tool[]> {
    const options = { timeout: SETUP_TIMEOUT_MS, cacheMode: 'refresh' } as const;
    return (await this.sendRequest((client) => client.listTools(undefined, options))).tools;
  }

  /** When the signal fires, the SDK tells the server to cancel. A call that may have begun is never sent again. */
  callTool(tool: Tool, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    return this.sendRequest((client) =>
      // The SDK validates a result against the definition, and only the listing connection has that cached.
      client.callTool({ name: tool.name, arguments: args }, { signal, timeout: NO_TIMEOUT_MS, toolDefinition: tool }),
    );
  }

  /** Unlike after `close`, the next request connects again. */
  async disconnect(): Promise<void> {
    const client = this.current?.client;
    this.current = undefined;
    await client?.close();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const clients = [this.current?.client, ...this.staleClients];
    this.staleClients.clear();
    await Promise.all(clients.map(async (client) => client?.close()));
  }

  private async sendRequest<Result>(request: (client: Client) => Promise<Result>): Promise<Result> {
    const client = await this.getClient();
    try {
      return await request(client);
    } catch (error) {
      if (!isSessionLost(error, client)) throw error;
      this.detachClient(client);
      // Closing is delayed, so that in-flight calls receive their own rejection and are also resent.
      this.staleClients.add(client);
      setTimeout(() => this.staleClients.delete(client) && void client.close(), SETUP_TIMEOUT_MS).unref();
      return request(await this.getClient());
    }
  }

  private async getClient(): Promise<Client> {
    if (this.isClosed) throw new Error('The worker is shutting down.');
    const { negotiationMode } = this;
    const { client, ready } = (this.current ??= this.openConnection());
    try {
      await ready;
      return client;
    } catch (error) {
      const shouldNegotiate = negotiationMode === 'legacy' && isHandshakeRefused(error);
      if (shouldNegotiate) this.negotiationMode = 'auto';
      this.detachClient(client);
      await client.close();
      if (shouldNegotiate) return this.getClient();
      throw error;
    }
  }

  private openConnection(): { client: Client; ready: Promise<void> } {
    this.connectionId = ++lastConnectionId;
    const client = new Client(
      { name: 'steerq', version: '1' },
      {
        listMaxPages: MAX_PAGES,
        versionNegotiation: { mode: this.negotiationMode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: this.onListStale } },
      },
    );
    client.onclose = () => this.detachClient(client);
    // An HTTP server's restart shows only as a broken notification stream.
    client.onerror = ({ message }) => message.startsWith(STREAM_ERROR_PREFIX) && this.onListStale();
    return { client, ready: client.connect(createTransport(this.name, this.config), { timeout: SETUP_TIMEOUT_MS }) };
  }

  private detachClient(client: Client): void {
    if (this.current?.client !== client) return;
    this.current = undefined;
    const wasConnected = client.getServerVersion() !== undefined;
    if (!wasConnected || this.isClosed) return;
    logger.warn({ server: this.name }, 'Lost the connection to an MCP server');
    this.onListStale();
  }
}

/** Protocol 2026-07-28 has no `initialize`. */
const isHandshakeRefused = (error: unknown): boolean =>
  error instanceof ProtocolError || (error instanceof SdkHttpError && [400, 404].includes(error.status));

/** The protocol says 404 for a session that the server no longer knows, but its reference server says 400. */
const isSessionLost = (error: unknown, client: Client): boolean =>
  error instanceof SdkHttpError && [400, 404].includes(error.status) && client.transport?.sessionId !== undefined;
