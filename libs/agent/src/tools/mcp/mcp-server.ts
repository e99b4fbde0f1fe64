import { isDeepStrictEqual } from 'node:util';
import { ProtocolError, type Tool as McpTool } from '@modelcontextprotocol/client';
import { sleepUnlessAborted, WakeableTimer } from '#libs/common';
import { getBackoffDelay } from '#libs/common/backoff';
import { logger } from '#libs/common/logger';
import type { McpServerConfig } from '#libs/config';
import { allowsTool, type ToolGrant } from '#libs/session';
import type { ToolListListener, ToolSource } from '../tool-source.js';
import type { Tool } from '../tool.js';
import { describeError, formatToolResult } from './results.js';
import { ServerConnections } from './server-connections.js';
import { selectTools, toPortableName, type ToolSelection } from './tool-list.js';

/** A listing may start a process for a stdio server. */
const DEFAULT_REFRESH_INTERVAL_MS = { stdio: 300_000, http: 30_000 };
/** Bounds the listings that a server's notifications can cause. */
const MIN_REFRESH_INTERVAL_MS = 250;
const RETRY_BACKOFF = { initialDelayMs: 500, maxDelayMs: 5000 };

/** The tools of an MCP server. It lists them in the background, and again whenever they may have changed. */
export class McpServer implements ToolSource {
  readonly configKey: string;
  readonly namePrefix: string;
  failure?: string;
  private readonly connections: ServerConnections;
  private readonly refreshTimer = new WakeableTimer();
  private readonly shutdown = new AbortController();
  private selection?: ToolSelection;
  private failureCount = 0;
  /** A connection has reported that the list may have changed. */
  private isListStale = false;

  constructor(
    private readonly name: string,
    private readonly config: McpServerConfig,
  ) {
    this.configKey = `tools.mcp.${name}`;
    this.namePrefix = `${name}__`;
    this.connections = new ServerConnections(name, config, () => this.requestRefresh());
  }

  isNeededBy(grant: ToolGrant): boolean {
    const { namePrefix, config } = this;
    if (config.only) return config.only.some((name) => allowsTool(grant, toPortableName(namePrefix + name)));
    return allowsTool(grant, namePrefix) || grant!.some((name) => name.startsWith(namePrefix));
  }

  async watchTools(onList: ToolListListener): Promise<void> {
    await this.refreshTools(onList);
    void this.refreshUntilClosed(onList);
  }

  async close(): Promise<void> {
    this.shutdown.abort();
    await this.connections.close();
  }

  private requestRefresh(): void {
    this.isListStale = true;
    this.refreshTimer.wakeWaiter();
  }

  private async refreshUntilClosed(onList: ToolListListener): Promise<void> {
    const { signal } = this.shutdown;
    const { url, refreshIntervalMs = DEFAULT_REFRESH_INTERVAL_MS[url ? 'http' : 'stdio'] } = this.config;
    for (;;) {
      if (this.failure) await sleepUnlessAborted(getBackoffDelay(this.failureCount, RETRY_BACKOFF), signal);
      else await this.refreshTimer.waitForWakeUp(refreshIntervalMs, signal);
      do {
        if (!(await sleepUnlessAborted(MIN_REFRESH_INTERVAL_MS, signal))) return;
      } while (!this.connections.canListTools);
      await this.refreshTools(onList);
    }
  }

  /** After a failure the previous list stays in use. */
  private async refreshTools(onList: ToolListListener): Promise<void> {
    try {
      const selection = selectTools(await this.listTools(), this.config, this.configKey);
      const hasChanged = !isDeepStrictEqual(selection, this.selection);
      const { definitions, problems } = selection;
      if (hasChanged) onList({ tools: definitions.map((definition) => this.toTool(definition)), problems });
      if (this.failure || (hasChanged && this.selection))
        logger.info({ server: this.name, toolCount: definitions.length }, "Listed an MCP server's tools");
      this.selection = selection;
      this.failure = undefined;
      this.failureCount = 0;
    } catch (error) {
      this.recordFailure((error as Error).message);
    }
  }

  private listTools(): Promise<McpTool[]> {
    // A change that a connection has reported may exist only in that connection's process.
    const reconnects = !this.isListStale;
    this.isListStale = false;
    return this.connections.listTools({ reconnects }).catch((error: unknown) => {
      const hint = this.config.command ? ' STEERQ_LOG_LEVEL=debug shows what it prints.' : '';
      throw new Error(`Cannot use the MCP server ${this.configKey}: ${describeError(error)}.${hint}`);
    });
  }

  private recordFailure(cause: string): void {
    if (cause !== this.failure && !this.shutdown.signal.aborted) {
      const effect = this.selection ? 'The previous list stays in use' : 'Runs that may use them are delayed';
      logger.error({ server: this.name, cause }, `Could not list an MCP server's tools. ${effect}`);
    }
    this.failure = cause;
    this.failureCount++;
  }

  private toTool(tool: McpTool): Tool<Record<string, unknown>> {
    const { name, description, inputSchema } = tool;
    return {
      name: toPortableName(this.namePrefix + name),
      description,
      parameters: inputSchema,
      checksArguments: true,
      idempotent: this.config.idempotent.includes(name),
      execute: (args, context) =>
        this.connections.callTool(tool, args, context).then(formatToolResult, (error: unknown) => {
          // The tool may have been removed, or the server may be restarting with other tools.
          if (!context.signal.aborted) this.requestRefresh();
          if (error instanceof ProtocolError) throw error;
          throw new Error(`The MCP server gave no result (${describeError(error)}). The call may have taken effect.`);
        }),
    };
  }
}
