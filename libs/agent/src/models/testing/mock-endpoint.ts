import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { EndpointConfig } from '#libs/config';
import type { AssistantMessage } from '#libs/session';
import { loadModel } from '../load-model.js';
import type { Model, ModelRequest } from '../model.js';
import { createOpenAiCompatibleModel } from '../openai-compatible/openai-compatible.js';

export const API_KEY = 'sk-secret';
export const DONE = 'data: [DONE]\n\n';

export const formatEvent = (data: unknown): string => `data: ${JSON.stringify(data)}\n\n`;
export const formatDelta = (fields: object): string =>
  formatEvent({ choices: [{ index: 0, delta: fields, finish_reason: null }] });
export const formatFinish = (reason = 'stop'): string =>
  formatEvent({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
export const formatReplyStream = (content: string): string => formatDelta({ content }) + formatFinish() + DONE;

export const callModel = (model: Model, request: Partial<ModelRequest> = {}): Promise<AssistantMessage> =>
  model.generateMessage({
    history: [{ role: 'user', text: 'hi' }],
    tools: [],
    signal: new AbortController().signal,
    onText() {},
    ...request,
  });

/** A whole event stream, or a handler for anything else. */
type MockResponse = string | ((response: ServerResponse, body: string) => unknown);

/** A chat completions server that sends one queued response per request, and creates real clients for itself. */
export class MockEndpoint {
  readonly requests: { url?: string; headers: IncomingMessage['headers']; body: string; port?: number }[] = [];
  private readonly models: Model[] = [];
  private readonly mockResponses: MockResponse[] = [];
  private readonly server = createServer((request, response) => void this.handleRequest(request, response));

  get origin(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  createModel(mockResponses: MockResponse[], config: Partial<EndpointConfig> = {}): Model {
    return this.addModel(createOpenAiCompatibleModel(this.createConfig(config)), mockResponses);
  }

  /** Like `createModel`, for any provider. */
  async loadModel(mockResponses: MockResponse[], config: Partial<EndpointConfig> = {}): Promise<Model> {
    return this.addModel(await loadModel(this.createConfig(config)), mockResponses);
  }

  async stop(): Promise<void> {
    for (const model of this.models) await model.close?.();
    this.server.close().closeAllConnections();
  }

  private createConfig(config: Partial<EndpointConfig>): EndpointConfig {
    const defaults = { name: 'm', apiKey: API_KEY, idleTimeoutMs: 30_000 };
    return { provider: 'openai-compatible', baseUrl: `${this.origin}/v1`, ...defaults, ...config };
  }

  private addModel(model: Model, mockResponses: MockResponse[]): Model {
    this.mockResponses.push(...mockResponses);
    this.models.push(model);
    return model;
  }

  private async handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url, headers, method, socket } = request;
    const body = await text(request);
    this.requests.push({ url, headers, body, port: socket.remotePort });
    const mockResponse = this.mockResponses.shift();
    const isStreamed = url!.includes('alt=sse') || JSON.parse(body).stream === true;
    const isValid = method === 'POST' && headers['content-type'] === 'application/json' && isStreamed;
    if (!isValid || mockResponse === undefined) return void response.writeHead(400).end();
    response.setHeader('content-type', 'text/event-stream');
    if (typeof mockResponse === 'string') response.end(mockResponse);
    else await mockResponse(response, body);
  }
}
