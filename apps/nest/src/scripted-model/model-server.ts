import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { logger } from '#libs/common/logger';
import type { ModelMessage, ModelRequest, ScriptedModel, ScriptedResponse } from './scripted-model.js';

interface CompletionRequest {
  messages: { role: ModelMessage['role'] | 'system'; content?: string | { text?: string }[] | null }[];
  tools?: { function: ModelRequest['tools'][number] }[];
}

/** Serves `model` as a Chat Completions endpoint on loopback, so that tests use the real model client. Returns its base URL. */
export async function serveModel(model: ScriptedModel, resources: AsyncDisposableStack): Promise<string> {
  const server = createServer((request, response) => void handleRequest(model, request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  resources.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

async function handleRequest(model: ScriptedModel, request: IncomingMessage, response: ServerResponse): Promise<void> {
  try {
    const choice = createChoice(await model.createResponse(parseRequest((await json(request)) as CompletionRequest)));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`);
  } catch (error) {
    logger.error({ err: error }, 'The scripted model failed, so its run fails');
    // A run neither retries a 404 nor repairs its history after one.
    response.writeHead(404).end();
  }
}

function parseRequest({ messages, tools = [] }: CompletionRequest): ModelRequest {
  const request: ModelRequest = { instructions: undefined, messages: [], tools: tools.map((tool) => tool.function) };
  for (const { role, content } of messages) {
    const text = Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');
    if (role === 'system') request.instructions = text;
    else request.messages.push({ role, text });
  }
  return request;
}

function createChoice(response: ScriptedResponse): object {
  if (typeof response === 'string') return { index: 0, delta: { content: response }, finish_reason: 'stop' };
  const toolCalls = [response].flat().map(({ tool, args = {} }, index) => ({
    index,
    id: `call_${randomUUID()}`,
    type: 'function',
    function: { name: tool, arguments: JSON.stringify(args) },
  }));
  return { index: 0, delta: { tool_calls: toolCalls }, finish_reason: 'tool_calls' };
}
