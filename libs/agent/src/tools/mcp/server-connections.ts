import type { Tool as McpTool } from '@modelcontextprotocol/client';
import { LRUCache } from 'lru-cache';
import type { McpServerConfig } from '#libs/config';
import { ConnectionPool, getHistoryKey, type PoolCaller } from './connection-pool.js';
import { McpConnection } from './connection.js';
import type { CallOutcome } from './results.js';

/** A stdio connection is a process, and an HTTP connection only a socket or two. */
const DEFAULT_MAX_CONNECTIONS = { stdio: 16, http: 256 };
const DEFAULT_IDLE_TIMEOUT_MS = 600_000;
const MAX_TRACKED_HISTORIES = 10_000;
/** No session has an empty key. */
const LISTING_CALLER: PoolCaller = { sessionKey: '', historyId: '', signal: new AbortController().signal };

/** All connections to one server. It selects the one for each listing and call. */
export class ServerConnections {
  /** Lists the tools. It also takes the calls if the server is shared. */
  private readonly connection: McpConnection;
  /** Absent if the server is shared. */
  private readonly pool?: ConnectionPool<McpConnection>;
  /** The connection of each history's last result. */
  private readonly connectionIdByHistory = new LRUCache<string, number>({ max: MAX_TRACKED_HISTORIES });

  constructor(
    name: string,
    private readonly config: McpServerConfig,
    onListStale: () => void,
  ) {
    const createConnection = (): McpConnection => new McpConnection(name, config, onListStale);
    this.connection = createConnection();
    if (config.shared) return;
    const {
      maxConnections = DEFAULT_MAX_CONNECTIONS[config.url ? 'http' : 'stdio'],
      idleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS,
    } = config;
    this.pool = new ConnectionPool(name, { maxConnections, idleTimeoutMs }, createConnection);
  }

  /** False while a session has the only permitted connection, whose state a listing must neither read nor end. */
  get canListTools(): boolean {
    return this.config.maxConnections !== 1 || !this.pool!.hasOtherSession(LISTING_CALLER.sessionKey);
  }

  /** With `reconnects`, it lists what a new session would get, such as the tools of an upgraded program. */
  listTools({ reconnects }: { reconnects: boolean }): Promise<McpTool[]> {
    if (!this.pool) return this.connection.listTools();
    const listTools = async (connection: McpConnection): Promise<McpTool[]> => {
      if (reconnects) await connection.disconnect();
      const tools = await connection.listTools();
      if (!connection.notifiesOfChanges) await connection.disconnect();
      return tools;
    };
    return this.config.maxConnections === 1
      ? this.pool.useConnection(LISTING_CALLER, listTools)
      : listTools(this.connection);
  }

  async callTool(tool: McpTool, args: Record<string, unknown>, caller: PoolCaller): Promise<CallOutcome> {
    if (!this.pool) return { result: await this.connection.callTool(tool, args, caller.signal), isStateLost: false };
    return this.pool.useConnection(caller, async (connection) => {
      const result = await connection.callTool(tool, args, caller.signal);
      const historyKey = getHistoryKey(caller);
      const previousId = this.connectionIdByHistory.get(historyKey) ?? connection.connectionId;
      this.connectionIdByHistory.set(historyKey, connection.connectionId);
      return { result, isStateLost: previousId !== connection.connectionId };
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.connection.close(), this.pool?.close()]);
  }
}
