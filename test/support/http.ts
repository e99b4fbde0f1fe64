import { once } from 'node:events';
import { request, STATUS_CODES, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { createParser, type EventSourceMessage } from 'eventsource-parser';

export interface RequestOptions {
  method?: string;
  headers?: OutgoingHttpHeaders;
  /** Text and bytes are sent as they are, anything else as JSON. */
  body?: unknown;
  /** The source address: any in 127.0.0.0/8. */
  localAddress?: string;
}

/** Unlike fetch, it sends the path and the headers exactly as given. */
export async function openRequest(
  url: string,
  path: string,
  { method, headers, body, localAddress }: RequestOptions = {},
) {
  const bytes = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const outgoing = request(url, {
    path,
    localAddress,
    method: method ?? (body === undefined ? 'GET' : 'POST'),
    headers: { ...(body !== undefined && { 'content-type': 'application/json' }), ...headers },
  });
  const [response] = await once(outgoing.end(bytes), 'response');
  // A server that rejects the request early may close the connection before the body is sent.
  outgoing.on('error', () => {});
  return response as IncomingMessage;
}

export async function sendRequest(url: string, path: string, options?: RequestOptions) {
  const response = await openRequest(url, path, options);
  const { statusCode: status, headers } = response;
  const content = await text(response);
  return {
    status,
    headers,
    body: content && /[/+]json/.test(headers['content-type'] ?? '') ? JSON.parse(content) : content,
  };
}

/** What `sendRequest` resolves to for a problem document. */
export const expectProblem = (status: number, code: string, detail: unknown) => ({
  status,
  headers: expect.objectContaining({ 'content-type': 'application/problem+json; charset=utf-8' }),
  body: { type: 'about:blank', title: STATUS_CODES[status], status, code, detail },
});

/** An SSE client that records every event and comment. */
export class EventStreamReader {
  readonly events: EventSourceMessage[] = [];
  readonly comments: string[] = [];
  closed = false;

  static async start(url: string, path: string, headers: OutgoingHttpHeaders = {}) {
    const response = await openRequest(url, path, { headers: { accept: 'text/event-stream', ...headers } });
    if (response.statusCode !== 200) throw new Error(`${response.statusCode}: ${await text(response)}`);
    return new EventStreamReader(response);
  }

  private constructor(readonly response: IncomingMessage) {
    const parser = createParser({
      onEvent: (event) => this.events.push(event),
      onComment: (comment) => this.comments.push(comment),
    });
    response.setEncoding('utf8').on('data', (chunk: string) => parser.feed(chunk));
    response.on('error', () => {}).on('close', () => (this.closed = true));
  }

  /** The events that have an id. */
  get stored() {
    return this.events.filter(({ id }) => id).map(({ data }) => JSON.parse(data));
  }

  hasEvent(type: string): boolean {
    return this.events.some(({ event }) => event === type);
  }

  close(): void {
    this.response.destroy();
  }
}
