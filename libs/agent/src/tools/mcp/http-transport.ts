import {
  StreamableHTTPClientTransport,
  type FetchLike,
  type JSONRPCMessage,
  type JSONRPCRequest,
} from '@modelcontextprotocol/client';
import { fetch } from 'undici';
import { createRoutingDispatcher, rethrowProxyError, waitAtMost } from '#libs/common';

const TERMINATE_TIMEOUT_MS = 2000;
const INTERNAL_ERROR_CODE = -32_603;
const STREAM_ENDED_MESSAGE = 'The MCP server gave no result (its stream ended). The call may have taken effect.';

/**
 * The global `fetch` times out after five idle minutes, but only `tools.timeoutMs` should limit a call. HTTP/2, which
 * undici would negotiate, is off so that each call has its own connection.
 */
const dispatcher = createRoutingDispatcher({ headersTimeout: 0, bodyTimeout: 0 });
const fetchWithoutTimeout = ((url, init) =>
  fetch(url, { ...(init as object), dispatcher }).catch(rethrowProxyError)) as FetchLike;

type SendOptions = Parameters<StreamableHTTPClientTransport['send']>[1];

/**
 * Ends a call together with its response stream. The SDK would wait indefinitely for a call whose stream is lost, and
 * would keep the stream of a cancelled call open, because a server never responds to one.
 */
export class HttpTransport extends StreamableHTTPClientTransport {
  private readonly pendingCalls = new Map<unknown, AbortController>();
  private isObservingResponses = false;

  constructor(url: string, headers?: Record<string, string>) {
    super(new URL(url), { requestInit: { headers }, fetch: fetchWithoutTimeout });
  }

  /** The SDK only disconnects, which leaves the session's state on the server. A failure leaves it to expire there. */
  override async close(): Promise<void> {
    await waitAtMost(
      TERMINATE_TIMEOUT_MS,
      this.terminateSession().catch(() => {}),
    );
    await super.close();
  }

  override async send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    const { id, method, params } = message as Partial<JSONRPCRequest>;
    if (method === 'notifications/cancelled') this.cancelCall(params?.requestId);
    if (method !== 'tools/call') return super.send(message, options);

    this.observeResponses();
    const streamController = new AbortController();
    // Protocol 2026-07-28 cancels a call by closing its stream, with no notification.
    options?.requestSignal?.addEventListener('abort', () => this.cancelCall(id));
    const onRequestStreamEnd = (): void => {
      if (this.pendingCalls.has(id))
        this.onmessage?.({ jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR_CODE, message: STREAM_ENDED_MESSAGE } });
    };
    this.pendingCalls.set(id, streamController);
    try {
      await super.send(message, { ...options, requestSignal: streamController.signal, onRequestStreamEnd });
    } catch (error) {
      this.pendingCalls.delete(id);
      throw error;
    }
  }

  private cancelCall(id: unknown): void {
    this.pendingCalls.get(id)?.abort();
    this.pendingCalls.delete(id);
  }

  /** Not in `start`, because the client replaces `onmessage` after version negotiation. */
  private observeResponses(): void {
    if (this.isObservingResponses) return;
    this.isObservingResponses = true;
    const handleMessage = this.onmessage;
    this.onmessage = (message) => {
      if (!('method' in message)) this.pendingCalls.delete(message.id);
      handleMessage?.(message);
    };
  }
}
