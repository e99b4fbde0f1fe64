import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { ProblemError, SteerqError, UnreachableError, type Problem } from './errors.js';
import { Backoff } from './retry.js';
import { TokenSource } from './token-source.js';
import type { CallOptions, ClientOptions } from './types.js';

export interface RequestOptions extends CallOptions {
  method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  body?: object;
  /** An exported session, sent in place of `body`. */
  file?: string | Blob;
  /** The connection is aborted after this long without data. */
  idleTimeoutMs?: number;
  retryForMs?: number;
}

export interface ParsedResponse<Body> {
  status: number;
  body: Body;
}

const DEFAULT_RETRY_FOR_MS = 30_000;
const DEFAULT_IDLE_TIMEOUT_MS = 10_000;
const STREAM_IDLE_TIMEOUT_MS = 60_000;

/** HTTP requests to one server. Every error is a `SteerqError`, or the abort reason of the request's `signal`. */
export class Transport {
  private readonly baseUrl: string;
  private readonly tokens: TokenSource;

  constructor(private readonly options: ClientOptions) {
    this.baseUrl = parseBaseUrl(String(options.url));
    this.tokens = new TokenSource(options.token);
  }

  createBackoff({ signal, retryForMs }: Pick<RequestOptions, 'signal' | 'retryForMs'>): Backoff {
    const timeoutMs = retryForMs ?? this.options.retryForMs ?? DEFAULT_RETRY_FOR_MS;
    return new Backoff({ timeoutMs, signal, onRetry: this.options.onRetry });
  }

  /** Retries on transient errors, so `request` must be idempotent. */
  requestJson<Body>(request: RequestOptions): Promise<ParsedResponse<Body>> {
    return this.runWithRetries(request, () => this.requestJsonOnce<Body>(request));
  }

  /** Like `requestJson`, for a response of `contentType`. */
  requestText(request: RequestOptions, contentType: string): Promise<string> {
    return this.runWithRetries(request, async () => (await this.requestTextOnce(request, contentType)).body);
  }

  async requestJsonOnce<Body>(request: RequestOptions): Promise<ParsedResponse<Body>> {
    const { status, body } = await this.requestTextOnce(request, 'application/json');
    return { status, body: JSON.parse(body) as Body };
  }

  async requestBytes(request: RequestOptions): Promise<Uint8Array> {
    const connection = new Connection(this.baseUrl, request.idleTimeoutMs ?? DEFAULT_IDLE_TIMEOUT_MS, request.signal);
    const response = await this.sendRequest(request, 'application/octet-stream', connection);
    return new Uint8Array(await connection.waitWithTimeout(response.arrayBuffer()));
  }

  /** Yields server-sent events until `signal` aborts. It reconnects indefinitely, each time to the current `getPath()`. */
  async *followEvents(getPath: () => string, signal?: AbortSignal): AsyncGenerator<EventSourceMessage, void> {
    const backoff = this.createBackoff({ signal, retryForMs: Infinity });
    while (!signal?.aborted) {
      try {
        for await (const message of this.streamEvents({ path: getPath(), signal })) {
          if (signal?.aborted) return;
          backoff.resetDelay();
          yield message;
        }
      } catch (error) {
        await backoff.waitForRetry(error).catch((finalError: unknown) => {
          if (!signal?.aborted) throw finalError;
        });
      }
    }
  }

  /** Yields the server-sent events of one connection. A stream has no normal end, so this always ends by throwing. */
  private async *streamEvents(request: RequestOptions): AsyncGenerator<EventSourceMessage, never> {
    const connection = new Connection(this.baseUrl, STREAM_IDLE_TIMEOUT_MS, request.signal);
    try {
      const response = await this.sendRequest(request, 'text/event-stream', connection);
      const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
      const parsedEvents: EventSourceMessage[] = [];
      const parser = createParser({ onEvent: (event) => parsedEvents.push(event) });
      for (;;) {
        const { done, value } = await connection.waitWithTimeout(reader.read());
        if (done) throw new UnreachableError(this.baseUrl, new Error('the event stream was closed'));
        parser.feed(value);
        yield* parsedEvents.splice(0);
      }
    } finally {
      connection.close();
    }
  }

  private async runWithRetries<Result>(request: RequestOptions, attempt: () => Promise<Result>): Promise<Result> {
    const backoff = this.createBackoff(request);
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        await backoff.waitForRetry(error);
      }
    }
  }

  private async requestTextOnce(request: RequestOptions, contentType: string): Promise<ParsedResponse<string>> {
    const connection = new Connection(this.baseUrl, request.idleTimeoutMs ?? DEFAULT_IDLE_TIMEOUT_MS, request.signal);
    const response = await this.sendRequest(request, contentType, connection);
    return { status: response.status, body: await connection.waitWithTimeout(response.text()) };
  }

  private async sendRequest(
    request: RequestOptions,
    accept: string,
    connection: Connection,
    canRenewToken = true,
  ): Promise<Response> {
    const { method, path, body, file } = request;
    const token = this.tokens.token ?? (await connection.waitWithTimeout(this.tokens.renewToken(connection.signal)));
    const fetchResponse = this.options.fetch ?? fetch;
    const response = await connection.waitWithTimeout(
      fetchResponse(this.baseUrl + path, {
        method,
        headers: {
          ...(token && { authorization: `Bearer ${token}` }),
          accept,
          ...(body && { 'content-type': 'application/json' }),
        },
        body: file ?? (body && JSON.stringify(body)),
        signal: connection.signal,
      }),
    );
    const contentType = response.headers.get('content-type') ?? 'no content type';
    if (response.status === 204 || (response.ok && contentType.startsWith(accept))) return response;

    const text = await connection.waitWithTimeout(response.text());
    if (response.ok) throw new SteerqError(`${this.baseUrl} does not answer as steerq does: it sent ${contentType}.`);
    // A rejected token means that the request had no effect, so any request may be repeated.
    if (response.status === 401 && this.tokens.discardToken(token) && canRenewToken)
      return this.sendRequest(request, accept, connection, false);
    throw new ProblemError(response, parseProblem(text));
  }
}

/** One request's connection. It is closed when `callerSignal` aborts or after `idleTimeoutMs` without data. */
class Connection {
  private readonly abortController = new AbortController();
  readonly signal = this.abortController.signal;

  constructor(
    private readonly baseUrl: string,
    private readonly idleTimeoutMs: number,
    private readonly callerSignal?: AbortSignal,
  ) {}

  async waitWithTimeout<Value>(pending: Promise<Value>): Promise<Value> {
    const timer = setTimeout(
      () => this.abortController.abort(new Error('it did not answer in time')),
      this.idleTimeoutMs,
    );
    if (this.callerSignal?.aborted) this.close();
    this.callerSignal?.addEventListener('abort', this.close);
    try {
      return await pending;
    } catch (error) {
      this.callerSignal?.throwIfAborted();
      throw error instanceof SteerqError ? error : new UnreachableError(this.baseUrl, error);
    } finally {
      clearTimeout(timer);
      this.callerSignal?.removeEventListener('abort', this.close);
    }
  }

  readonly close = (): void => this.abortController.abort();
}

function parseBaseUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw new SteerqError('The URL must start with http:// or https://.');
  if (url.username || url.password) throw new SteerqError('The URL must hold no credentials; give a token instead.');
  return url.origin + url.pathname.replace(/\/$/, '');
}

/** A proxy in front of steerq may respond with an error body that is not JSON. */
function parseProblem(text: string): Problem {
  try {
    return { ...(JSON.parse(text) as Problem) };
  } catch {
    return {};
  }
}
