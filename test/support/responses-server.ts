import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { findHistoryViolation, type ChatMessage } from './chat-history.ts';
import { ModelRequest, ModelServer, type CallSpec, type ChatRequest } from './model-server.ts';

export interface Item {
  type?: string;
  role?: string;
  content?: string | { text?: string }[];
  call_id?: string;
  name?: string;
  arguments?: string;
  output?: string | { text?: string }[];
  tools?: ResponsesTool[];
  [field: string]: unknown;
}

interface ResponsesTool {
  type: string;
  name?: string;
  tools?: ResponsesTool[];
}

export interface ResponsesBody {
  model: string;
  stream: boolean;
  input: Item[];
  tools?: ResponsesTool[];
  prompt_cache_key: string;
}

const USAGE = { input_tokens: 10, output_tokens: 2, total_tokens: 12 };

const getToolNames = (tools: ResponsesTool[] = []): string[] =>
  tools.flatMap((tool) => (tool.tools ? getToolNames(tool.tools) : (tool.name ?? tool.type)));

const getTexts = (content: NonNullable<Item['content']>): string[] =>
  typeof content === 'string' ? [content] : content.flatMap(({ text }) => text ?? []);

/** The same request in the Chat Completions API's terms, so that one set of checks and tests serves both. */
export function toChatRequest({ model, stream, input, tools }: ResponsesBody): ChatRequest {
  const messages: ChatMessage[] = [];
  for (const { type = 'message', role, content = [], call_id: id, name, arguments: args, output } of input) {
    if (type === 'message') {
      messages.push(
        ...getTexts(content).map((text) => ({ role: role === 'developer' ? 'system' : role!, content: text })),
      );
    } else if (type.endsWith('_call_output')) {
      messages.push({ role: 'tool', tool_call_id: id, content: getTexts(output ?? '').join('') });
    } else if (type.endsWith('_call')) {
      if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant' });
      (messages.at(-1)!.tool_calls ??= []).push({ id: id!, type, function: { name: name!, arguments: args! } });
    }
  }
  const names = getToolNames(tools ?? input.flatMap((item) => item.tools ?? []));
  return { model, stream, messages, tools: names.map((name) => ({ function: { name } })) };
}

/** One request to the Responses API. It hangs until the test answers it. */
export class ResponsesRequest extends ModelRequest {
  readonly input: Item[];
  #text: { id: string; sofar: string } | undefined;

  constructor(body: ResponsesBody, request: IncomingMessage, response: ServerResponse) {
    super(toChatRequest(body), request, response);
    this.input = body.input;
  }

  override sendReply(text: string): void {
    this.streamText(text);
    this.completeResponse();
  }

  override callTools(...calls: CallSpec[]): string[] {
    const ids = this.streamCalls(...calls);
    this.completeResponse();
    return ids;
  }

  override streamText(text: string): void {
    if (!this.#text) {
      this.#text = { id: `msg_${randomUUID()}`, sofar: '' };
      this.#sendEvent('output_item.added', {
        item: { type: 'message', role: 'assistant', id: this.#text.id, content: [] },
      });
    }
    this.#text.sofar += text;
    this.#sendEvent('output_text.delta', { delta: text });
  }

  override streamCalls(...calls: CallSpec[]): string[] {
    return calls.map((call) => {
      const { name, args = {}, id = `call_${randomUUID()}` } = typeof call === 'string' ? { name: call } : call;
      const text = typeof args === 'string' ? args : JSON.stringify(args);
      this.streamItem({ type: 'function_call', call_id: id, name, arguments: text });
      return id;
    });
  }

  /** Sends a whole output item, after ending any text, and leaves the stream open. */
  streamItem(item: object): void {
    this.#endText();
    this.#sendEvent('output_item.done', { item });
  }

  completeResponse(fields?: object): void {
    this.#endText();
    this.#sendEvent('completed', { response: { id: `resp_${randomUUID()}`, usage: USAGE, ...fields } });
    this.response.end();
  }

  #endText(): void {
    if (!this.#text) return;
    const { id, sofar: text } = this.#text;
    this.#text = undefined;
    this.streamItem({ type: 'message', role: 'assistant', id, content: [{ type: 'output_text', text }] });
  }

  #sendEvent(type: string, fields: object): void {
    if (!this.response.headersSent) this.response.writeHead(200, { 'content-type': 'text/event-stream' });
    this.response.write(`data: ${JSON.stringify({ type: `response.${type}`, ...fields })}\n\n`);
  }
}

/** The Responses API, as Codex uses it. It refuses a history in which calls and outputs are not paired. */
export class ResponsesServer extends ModelServer {
  protected override handleRequest(body: unknown, incoming: IncomingMessage, response: ServerResponse): void {
    const request = new ResponsesRequest(body as ResponsesBody, incoming, response);
    if (incoming.url?.split('?')[0] !== '/v1/responses') return request.sendError(404);
    const goesOn = request.input.at(-1)?.phase === 'commentary';
    const fault = findHistoryViolation(request.body.messages.slice(0, goesOn ? -1 : undefined));
    if (!fault) return this.enqueueItem(request.sessionKey, request);
    this.violations.push(`${request.sessionKey}: ${fault}: ${JSON.stringify(request.transcript)}`);
    request.sendError(400, {}, fault);
  }
}
