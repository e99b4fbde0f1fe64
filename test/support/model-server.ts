import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import {
  describeMessage,
  findHistoryViolation,
  separateFiles,
  splitUserMessage,
  type ChatMessage,
} from './chat-history.ts';
import { RequestQueueServer, PendingRequest } from './request-queue.ts';

export interface ChatRequest {
  model: string;
  stream: boolean;
  messages: ChatMessage[];
  tools?: { function: { name: string } }[];
}

/** A tool's name, or a call in full. `args` that are a string go out as they are, valid JSON or not. */
export type CallSpec = string | { name: string; args?: unknown; id?: string };

/** A provider is never told the session, so this server reads its key from the user messages or their headers. */
const SESSION_KEY = /session-[0-9a-z]+/;

export const createSessionKey = (): string => `session-${randomUUID().slice(0, 8)}`;

/** One request to the model. It hangs until the test answers it. */
export class ModelRequest extends PendingRequest {
  readonly sessionKey: string;
  readonly body: ChatRequest;
  readonly headers: IncomingHttpHeaders;

  constructor(body: ChatRequest, request: IncomingMessage, response: ServerResponse) {
    super(response);
    this.body = body;
    this.headers = request.headers;
    const keyed = body.messages.find(({ role, content }) => role === 'user' && SESSION_KEY.test(content ?? ''));
    this.sessionKey = SESSION_KEY.exec(keyed?.content ?? '')?.[0] ?? '';
  }

  /** The history without the instructions, a line for each message. */
  get transcript(): string[] {
    return this.body.messages.filter(({ role }) => role !== 'system').map(describeMessage);
  }

  get userTexts(): string[] {
    return getUserTexts(this.body.messages);
  }

  /** What users have said since the assistant last spoke. */
  get newTexts(): string[] {
    return getUserTexts(this.#newMessages);
  }

  /** The results of the batch that the assistant last asked for. */
  get results(): string[] {
    return this.#newMessages.filter(({ role }) => role === 'tool').map(({ content }) => content ?? '');
  }

  /** Whether it asks for a compaction's summary. */
  get isSummaryRequest(): boolean {
    return this.body.messages[0]?.content?.startsWith('You summarize a conversation') ?? false;
  }

  get toolNames(): string[] {
    return (this.body.tools ?? []).map((tool) => tool.function.name);
  }

  get #newMessages(): ChatMessage[] {
    const { messages } = this.body;
    return messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  }

  sendReply(text: string): void {
    this.streamText(text);
    this.#finishStream('stop');
  }

  /** Asks for one batch of calls, and returns their ids. */
  callTools(...calls: CallSpec[]): string[] {
    const ids = this.streamCalls(...calls);
    this.#finishStream('tool_calls');
    return ids;
  }

  /** Sends text and leaves the stream open. */
  streamText(text: string): void {
    this.#writeChunk({ content: text });
  }

  streamReasoning(text: string): void {
    this.#writeChunk({ reasoning_content: text });
  }

  /** Call before the answer. */
  reportUsage(input: number, output: number): void {
    this.#writeChunk({}, null, { prompt_tokens: input, completion_tokens: output });
  }

  /** Sends calls and leaves the stream open. */
  streamCalls(...calls: CallSpec[]): string[] {
    return calls.map((call, index) => {
      const { name, args = {}, id = `call_${randomUUID()}` } = typeof call === 'string' ? { name: call } : call;
      const text = typeof args === 'string' ? args : JSON.stringify(args);
      this.#writeChunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] });
      this.#writeChunk({ tool_calls: [{ index, function: { arguments: text } }] });
      return id;
    });
  }

  sendError(status: number, headers: OutgoingHttpHeaders = {}, message = `Scripted ${status}`): void {
    this.response.writeHead(status, { 'content-type': 'application/json', ...headers });
    this.response.end(JSON.stringify({ error: { message } }));
  }

  /** Closes the connection after what has been streamed. */
  truncateStream(): void {
    this.response.socket?.destroySoon();
  }

  #finishStream(reason: string): void {
    this.#writeChunk({}, reason);
    this.response.end('data: [DONE]\n\n');
  }

  #writeChunk(delta: object, reason: string | null = null, usage?: object): void {
    if (!this.response.headersSent) this.response.writeHead(200, { 'content-type': 'text/event-stream' });
    const chunk = { object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason: reason }], usage };
    this.response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  }
}

const getUserTexts = (messages: ChatMessage[]): string[] =>
  messages.filter(({ role }) => role === 'user').map((message) => splitUserMessage(message).text);

/** A model that answers `A` and `B` with `re: A, B`. */
export const replyWithEcho = (request: ModelRequest): void => request.sendReply(`re: ${request.newTexts.join(', ')}`);

/** An OpenAI-compatible server that refuses an invalid history, and one that did not just grow at its end. */
export class ModelServer extends RequestQueueServer<ChatRequest, ModelRequest> {
  /** Why requests were refused. */
  readonly violations: string[] = [];
  protected readonly itemName = 'model request';
  readonly #histories = new Map<string, string>();

  get baseUrl(): string {
    return `${this.url}/v1`;
  }

  /** Lets the session's next request start a new history, as after `/new`. */
  resetHistory(sessionKey: string): void {
    this.#histories.delete(sessionKey);
  }

  protected handleRequest(body: ChatRequest, incoming: IncomingMessage, response: ServerResponse): void {
    const request = new ModelRequest({ ...body, messages: body.messages.map(separateFiles) }, incoming, response);
    if (incoming.url !== '/v1/chat/completions') return request.sendError(404);
    const violation = body.stream
      ? (findHistoryViolation(request.body.messages) ?? this.#findHistoryRewrite(request))
      : 'it is not streamed';
    if (!violation) return this.enqueueItem(request.sessionKey, request);
    this.violations.push(`${request.sessionKey}: ${violation}: ${JSON.stringify(request.transcript)}`);
    request.sendError(400, {}, violation);
  }

  #findHistoryRewrite({ sessionKey, body, isSummaryRequest: isForSummary }: ModelRequest): string | undefined {
    if (isForSummary) this.resetHistory(sessionKey);
    if (!sessionKey || isForSummary) return undefined;
    const before = this.#histories.get(sessionKey) ?? '';
    const now = JSON.stringify(body.messages).slice(0, -1);
    this.#histories.set(sessionKey, now);
    return now.startsWith(before) ? undefined : 'the history does not start with the previous one';
  }
}
