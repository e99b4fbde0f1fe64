// An OpenAI-compatible mock model with no latency, so that only the system under test is measured.
// It calls `lookup` and then replies, unless the newest user message ends in one of these:
//   [hang NAME]    never responds; GET /timestamps/opened-NAME and /timestamps/closed-NAME await and return those times
//   [slow N]       replies with one chunk a second, N times
//   [pause]        calls the `pause` tool
//   [attach]       calls the `attach` tool
//   [since pause]  replies with the milliseconds since that tool ended
import { createServer, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { getMonotonicMs } from './measure.ts';
import { createReplyChunks, workload } from './workload.mjs';

const WORDS = createReplyChunks(workload);
const timestamps = new Map<string, PromiseWithResolvers<number>>();
let callCount = 0;

function getTimestampResolvers(name: string) {
  if (!timestamps.has(name)) timestamps.set(name, Promise.withResolvers());
  return timestamps.get(name)!;
}

function formatChunk(delta: object, finish_reason: string | null = null): string {
  const usage = finish_reason ? { prompt_tokens: 10, completion_tokens: 20, total_tokens: 30 } : undefined;
  const choices = [{ index: 0, delta, finish_reason }];
  return `data: ${JSON.stringify({ id: 'bench', object: 'chat.completion.chunk', created: 1, model: 'bench', choices, usage })}\n\n`;
}

async function streamReply(response: ServerResponse, words: string[], intervalMs = 0): Promise<void> {
  for (const content of words) {
    response.write(formatChunk({ role: 'assistant', content }));
    if (intervalMs) await sleep(intervalMs);
  }
  response.end(`${formatChunk({}, 'stop')}data: [DONE]\n\n`);
}

function sendToolCall(response: ServerResponse, name: string): void {
  const call = { index: 0, id: `call${callCount}`, type: 'function', function: { name, arguments: '{"q":"x"}' } };
  response.write(formatChunk({ role: 'assistant', tool_calls: [call] }));
  response.end(`${formatChunk({}, 'tool_calls')}data: [DONE]\n\n`);
}

async function handleCompletionRequest(
  messages: { role: string; content: string }[],
  response: ServerResponse,
): Promise<void> {
  const last = messages.at(-1)!;
  const [, directive, argument] =
    (last.role === 'user' && /\[(hang|slow|pause|attach|since) ?([^\]]*)]$/.exec(last.content)) || [];
  const toolResult = messages.findLast(({ role }) => role !== 'user');
  callCount++;
  response.writeHead(200, { 'content-type': 'text/event-stream' });

  if (directive === 'hang') {
    getTimestampResolvers(`opened-${argument}`).resolve(getMonotonicMs());
    response.on('close', () => getTimestampResolvers(`closed-${argument}`).resolve(getMonotonicMs()));
  } else if (directive === 'slow') await streamReply(response, Array(Number(argument)).fill('word '), 1000);
  else if (directive === 'pause' || directive === 'attach') sendToolCall(response, directive);
  else if (directive === 'since') await streamReply(response, [String(getMonotonicMs() - Number(toolResult?.content))]);
  else if (toolResult?.role === 'tool') await streamReply(response, WORDS, workload.chunkIntervalMs);
  else sendToolCall(response, 'lookup');
}

const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  const [, kind, name] = request.url!.split('/');
  if (kind === 'calls') response.end(String(callCount));
  else if (kind === 'timestamps') void getTimestampResolvers(name!).promise.then((at) => response.end(String(at)));
  else
    json(request)
      .then((body) => handleCompletionRequest(body.messages, response))
      .catch(() => response.destroy());
});
server.listen({ host: '127.0.0.1', port: 0, backlog: 8192 }, () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
