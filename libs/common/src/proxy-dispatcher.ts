// undici dispatchers that apply proxy-settings.ts. The global dispatcher belongs to the application, and is not changed.
import { createRequire } from 'node:module';
import type { Agent, Dispatcher, Pool, ProxyAgent } from 'undici';
import { readProxyServers, selectProxyServer, type ProxyServer } from './proxy-settings.js';
import { findProxyError, ProxyError } from './proxy.error.js';

type AgentOptions = Pick<Agent.Options, 'headersTimeout' | 'bodyTimeout' | 'factory'>;

/** Equal to undici's timeout for a direct connection. */
const TUNNEL_TIMEOUT_MS = 10_000;

let sharedDispatcher: Dispatcher | undefined;

/** Loaded on demand, so that a process without a proxy does not pay for it. */
const loadUndici = (): typeof import('undici') => createRequire(import.meta.url)('undici') as typeof import('undici');

/** Sends every request through `proxy`, with HTTP/1.1. */
export function createProxyAgent(proxy: ProxyServer, options: AgentOptions): ProxyAgent {
  const { ProxyAgent } = loadUndici();
  const headersTimeout = Math.min(options.headersTimeout || Infinity, TUNNEL_TIMEOUT_MS);
  return new ProxyAgent({
    ...options,
    uri: proxy.url.href,
    // Also for http: targets. Without a tunnel, the proxy's 403 would be taken for the target's.
    proxyTunnel: true,
    allowH2: false,
    requestTls: { allowH2: false },
    proxyTls: { allowH2: false },
    clientFactory: (origin, poolOptions) => createTunnelPool(proxy, origin, { ...poolOptions, headersTimeout }),
  });
}

/** Sends each request directly or through a proxy, as its origin requires, with HTTP/1.1. */
export function createRoutingDispatcher(options: AgentOptions = {}): Dispatcher {
  const { Agent } = loadUndici();
  const agentsByProxyUrl = new Map<string, ProxyAgent>();
  return new Agent({ ...options, allowH2: false }).compose((dispatchDirectly) => (request, handler) => {
    const proxy = selectProxyServer(request.origin!);
    if (!proxy) return dispatchDirectly(request, handler);
    const agent = agentsByProxyUrl.getOrInsertComputed(proxy.url.href, () => createProxyAgent(proxy, options));
    return agent.dispatch(request, handler);
  });
}

/** Returns `undefined` if no proxy is configured, which leaves a client its default dispatcher. */
export function getProxyDispatcher(): Dispatcher | undefined {
  return readProxyServers().length > 0 ? (sharedDispatcher ??= createRoutingDispatcher()) : undefined;
}

/** The global `fetch`, through a proxy where one applies. */
export const fetchWithProxy = (url: string | URL | Request, init?: RequestInit): Promise<Response> =>
  fetch(url, { ...init, dispatcher: getProxyDispatcher() } as RequestInit).catch(rethrowProxyError);

/** `fetch` reports only "fetch failed", and keeps the reason in `cause`. */
export function rethrowProxyError(error: unknown): never {
  throw findProxyError(error) ?? error;
}

/** The connections to the proxy itself. undici's errors would not say whether the proxy or the target failed. */
function createTunnelPool({ variable }: ProxyServer, origin: URL, options: Pool.Options): Pool {
  const { Pool } = loadUndici();
  const pool = new Pool(origin.origin, options);
  const requestTunnel = pool.connect.bind(pool);
  const openTunnel = async (request: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> => {
    const response = await requestTunnel(request).catch(({ code = 'no error code' }: NodeJS.ErrnoException) => {
      throw new ProxyError(`The connection to the proxy in ${variable} failed (${code}).`);
    });
    if (response.statusCode === 200) return response;
    response.socket.on('error', () => {}).destroy();
    const reason = response.statusCode === 407 ? 'requires valid credentials' : 'refused the connection';
    throw new ProxyError(`The proxy in ${variable} ${reason} (HTTP ${response.statusCode}).`);
  };
  return Object.assign(pool, { connect: openTunnel });
}
