import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { LLMock, type Fixture } from '@copilotkit/aimock';
import { findHistoryViolation } from './chat-history.ts';
import { ModelRequest, ModelServer, type CallSpec } from './model-server.ts';
import { readRequest } from './wire-formats.ts';

export const PROVIDERS = ['openai-compatible', 'anthropic', 'openai', 'google'] as const;

/** A request to any provider. It is pending until the test gives a fixture, which aimock renders as the response. */
export class AimockRequest extends ModelRequest {
  /** The body as it was sent. */
  readonly wire: unknown;
  readonly #mock: LLMock;
  readonly #url: string;

  constructor(mock: LLMock, wire: unknown, request: IncomingMessage, response: ServerResponse) {
    super(readRequest(request.url!, wire), request, response);
    this.wire = wire;
    this.#mock = mock;
    this.#url = request.url!.replace('/v1/models/', '/v1beta/models/');
  }

  override sendReply(content: string): void {
    this.respondWithFixture({ content }).catch(() => this.truncateStream());
  }

  override callTools(...calls: CallSpec[]): string[] {
    const toolCalls = calls.map((call) => {
      const { name, args = {}, id = `call_${randomUUID()}` } = typeof call === 'string' ? { name: call } : call;
      return { id, name, arguments: JSON.stringify(args) };
    });
    this.respondWithFixture({ toolCalls }).catch(() => this.truncateStream());
    return toolCalls.map(({ id }) => id);
  }

  /** Sends an answer only as far as `text`, and leaves the stream open. */
  override streamText(text: string): void {
    this.#streamUpTo(text).catch(() => this.truncateStream());
  }

  async #streamUpTo(text: string): Promise<void> {
    const stream = await (
      await this.#renderFixture({ content: `${text}${'.'.repeat(text.length)}` }, text.length)
    ).text();
    this.response.writeHead(200, { 'content-type': 'text/event-stream' });
    this.response.write(stream.slice(0, stream.indexOf('\n\n', stream.indexOf(text)) + 2));
  }

  /** Ends a partial stream without a connection error. */
  endStreamEarly(): void {
    this.response.end();
  }

  /** `editStream` changes the rendered stream, for cases that aimock has no fixture field for. */
  async respondWithFixture(fixture: Fixture['response'], editStream = (stream: string) => stream): Promise<void> {
    const mockResponse = await this.#renderFixture(fixture);
    const stream = editStream(await mockResponse.text());
    const headers = [...mockResponse.headers].filter(([name]) => ['content-type', 'retry-after'].includes(name));
    this.response.writeHead(mockResponse.status, Object.fromEntries(headers)).end(stream);
  }

  #renderFixture(response: Fixture['response'], chunkSize = 8): Promise<Response> {
    const context = randomUUID();
    this.#mock.addFixture({ match: { context }, response, chunkSize });
    const headers = { 'content-type': 'application/json', 'x-aimock-context': context };
    return fetch(this.#mock.url + this.#url, { method: 'POST', headers, body: JSON.stringify(this.wire) });
  }
}

/** Serves the providers' APIs through aimock, a third-party mock, and rejects a request with an invalid history. */
export class AimockServer extends ModelServer {
  readonly #mock = new LLMock({ host: '127.0.0.1', port: 0, strict: true, logLevel: 'silent' });

  override async start(): Promise<this> {
    await this.#mock.start();
    return super.start();
  }

  override async stop(): Promise<void> {
    await Promise.all([this.#mock.stop(), super.stop()]);
  }

  protected override handleRequest(body: unknown, incoming: IncomingMessage, response: ServerResponse): void {
    try {
      const request = new AimockRequest(this.#mock, body, incoming, response);
      const violation = findHistoryViolation(request.body.messages);
      if (violation) throw new Error(violation);
      this.enqueueItem(request.sessionKey, request);
    } catch (error) {
      this.violations.push(`${incoming.url}: ${String(error)}: ${JSON.stringify(body)}`);
      response.writeHead(400).end();
    }
  }
}
