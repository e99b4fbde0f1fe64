// The standard run of model.ts in the Responses API, for Codex: a call of `lookup`, then a reply of 20 chunks.
import { createServer, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { REPLY } from './http.ts';

let callCount = 0;

function createOutputEvents(input: { type: string }[]): object[] {
  const id = `item${++callCount}`;
  if (input.at(-1)!.type !== 'function_call_output') {
    const item = { type: 'function_call', call_id: id, name: 'lookup', arguments: '{"q":"x"}' };
    return [{ type: 'response.output_item.done', item }];
  }
  const item = { type: 'message', role: 'assistant', id, content: [] };
  return [
    { type: 'response.output_item.added', item },
    ...REPLY.split(/(?<= )/).map((delta) => ({ type: 'response.output_text.delta', delta })),
    { type: 'response.output_item.done', item: { ...item, content: [{ type: 'output_text', text: REPLY }] } },
  ];
}

function sendResponse(input: { type: string }[], response: ServerResponse): void {
  const events = [
    ...createOutputEvents(input),
    { type: 'response.completed', response: { id: `response${callCount}` } },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
}

const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  json(request).then(
    (body) => sendResponse(body.input, response),
    () => response.destroy(),
  );
});
server.listen(0, '127.0.0.1', () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
