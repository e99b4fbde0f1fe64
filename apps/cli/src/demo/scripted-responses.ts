import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { selectDemoTool } from '#libs/agent';

interface InputItem {
  role?: string;
  content?: { text?: string }[];
  output?: string;
}

/** The demo's model for Codex: a Responses API on loopback that replies once its tool is done. Returns its base URL. */
export async function serveScriptedResponses(): Promise<string> {
  const server = createServer((request, response) => {
    json(request).then(
      (body) => {
        const events = [
          { type: 'response.output_item.done', item: createOutputItem((body as { input: InputItem[] }).input) },
          { type: 'response.completed', response: { id: randomUUID() } },
        ];
        response.writeHead(200, { 'content-type': 'text/event-stream' });
        response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
      },
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

function createOutputItem(input: InputItem[]): object {
  const itemsSinceReply = input.slice(input.findLastIndex(({ role }) => role === 'assistant') + 1);
  const texts = itemsSinceReply.flatMap(({ content }) => content?.map(({ text = '' }) => text) ?? []);
  const toolName = selectDemoTool(texts);
  return !toolName || itemsSinceReply.some(({ output = '' }) => /^(Done\.|Started task)/.test(output))
    ? { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Here is the plan.' }] }
    : { type: 'function_call', call_id: randomUUID(), name: toolName, arguments: '{}' };
}
