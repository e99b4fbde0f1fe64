// A scripted, OpenAI-compatible model, so that the example starts without a key. With MODEL_URL set, it is not used.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const WORD_INTERVAL_MS = 150;
const HINT = 'I write slowly, so that you can send another message, press Stop or reload the page while I answer.';

/** Returns its base URL. */
export async function startDemoModel(): Promise<string> {
  const server = createServer((request, response) => void streamAnswer(request, response).catch(() => response.end()));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

async function streamAnswer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { messages } = (await json(request)) as { messages: { role: string; content: unknown }[] };
  const { role, content } = messages.at(-1)!;
  const text = typeof content === 'string' ? content.replace(/^\[message-from .*\n/, '') : 'a file';
  const call = role === 'user' && selectToolCall(text);
  const writeChunk = (delta: object, finishReason?: string): boolean =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finishReason }] })}\n\n`);

  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (call) writeChunk({ tool_calls: [{ index: 0, id: crypto.randomUUID(), type: 'function', function: call }] });
  else {
    const answer = `${role === 'tool' ? 'The tool returned' : 'You sent'}: ${text.slice(0, 200)}\n\n${HINT}`;
    for (const word of answer.split(/(?= )/)) writeChunk({ content: await sleep(WORD_INTERVAL_MS, word) });
  }
  writeChunk({}, call ? 'tool_calls' : 'stop');
  response.end('data: [DONE]\n\n');
}

function selectToolCall(text: string): { name: string; arguments: string } | undefined {
  const number = /cancel\D*(\d+)/i.exec(text)?.[1];
  if (number) return { name: 'cancelOrder', arguments: JSON.stringify({ number: Number(number) }) };
  if (/export/i.test(text)) return { name: 'exportOrders', arguments: '{}' };
  return /order/i.test(text) ? { name: 'listOrders', arguments: '{}' } : undefined;
}
