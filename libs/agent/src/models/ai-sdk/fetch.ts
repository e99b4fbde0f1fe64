import { ReadableStream } from 'node:stream/web';
import type { Dispatcher } from 'undici';
import type { ConnectionPool } from '../connection-pool.js';
import { MAX_ERROR_BODY_CHARS, createNotEventStreamError, createStatusError } from '../http-errors.js';
import type { ResponseHeaders } from '../rate-limit-headers.js';

type Body = Dispatcher.ResponseData['body'];

export interface ResponseObserver {
  onHeaders(headers: ResponseHeaders): void;
  onErrorBody(body: string): void;
  /** Returns what the package gets of a successful response. */
  transformBody(body: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
}

/**
 * The `fetch` for the provider packages. Unlike the global one, it has an idle timeout, follows no redirect with the
 * API key, and reads only the start of an error body. `search` is the base URL's query string. `observers` is
 * keyed by signal, which is the only object of a request that a package passes on.
 */
export const createPooledFetch =
  (pool: ConnectionPool, search: string, observers: WeakMap<AbortSignal, ResponseObserver>): typeof fetch =>
  async (input, init) => {
    const { headers, body, signal } = init as { headers: Record<string, string>; body: string; signal: AbortSignal };
    signal.throwIfAborted();
    const url = new URL(input as string);
    const path = url.pathname + url.search + (url.search ? search.replace('?', '&') : search);

    const client = pool.acquireClient();
    const discardClient = (): void => pool.discardClient(client);
    signal.addEventListener('abort', discardClient);
    const response = await client.request({ method: 'POST', path, headers, body });
    response.body.on('error', discardClient).on('end', () => {
      signal.removeEventListener('abort', discardClient);
      pool.releaseClient(client);
    });

    const observer = observers.get(signal)!;
    observer.onHeaders(response.headers);
    if (response.statusCode >= 300) {
      const errorBody = await readErrorBody(response.body);
      observer.onErrorBody(errorBody);
      throw createStatusError(response.statusCode, errorBody, response.headers);
    }
    if (/json|html/.test(String(response.headers['content-type'])))
      throw createNotEventStreamError(response.statusCode);
    return new Response(ReadableStream.from(observer.transformBody(response.body)));
  };

async function readErrorBody(body: Body): Promise<string> {
  let text = '';
  for await (const chunk of body.setEncoding('utf8')) {
    text += chunk;
    if (text.length > MAX_ERROR_BODY_CHARS) break;
  }
  return text;
}
