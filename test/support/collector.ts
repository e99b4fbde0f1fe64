import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback } from './listen.ts';

type Attributes = { key: string; value: object }[];

interface ExportRequest {
  resourceSpans: {
    resource: { attributes: Attributes };
    scopeSpans: { spans: (Omit<Span, 'attributes' | 'resource'> & { attributes: Attributes })[] }[];
  }[];
}

export interface Span {
  name: string;
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  status: { code: number };
  links: { spanId: string }[];
  attributes: Record<string, unknown>;
  resource: Record<string, unknown>;
}

const flattenAttributes = (attributes: Attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** An OTLP/HTTP trace collector. It records every request, and parses the spans of JSON requests. */
export class Collector {
  url = '';
  readonly requests: { headers: IncomingHttpHeaders; body: Buffer }[] = [];
  readonly spans: Span[] = [];
  readonly #server = createServer((request, response) => {
    if (request.method !== 'POST' || request.url !== '/v1/traces') return void response.writeHead(404).end();
    const recordRequest = (body: Buffer) => {
      this.requests.push({ headers: request.headers, body });
      const isJson = request.headers['content-type'] === 'application/json';
      if (isJson) this.#recordSpans(JSON.parse(body.toString()) as ExportRequest);
      response.end(isJson ? '{}' : '');
    };
    // A worker may be killed while it sends.
    buffer(request).then(recordRequest, () => {});
  });

  async start(): Promise<void> {
    this.url = `http://127.0.0.1:${await listenOnLoopback(this.#server)}`;
  }

  async stop(): Promise<void> {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  #recordSpans({ resourceSpans }: ExportRequest): void {
    for (const { resource, scopeSpans } of resourceSpans) {
      for (const span of scopeSpans.flatMap(({ spans }) => spans))
        this.spans.push({
          ...span,
          attributes: flattenAttributes(span.attributes),
          resource: flattenAttributes(resource.attributes),
        });
    }
  }
}
