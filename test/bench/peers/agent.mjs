// The peers' agent, on the SSE library that steerq uses.
import { createParser } from 'eventsource-parser';
import tools from '../tools.mjs';

const specs = tools.map(({ name, description, parameters }) => ({
  type: 'function',
  function: { name, description, parameters },
}));

async function callModel(messages, sendRequest) {
  const { body } = await sendRequest(`${process.env.MODEL}/v1/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ model: 'bench', stream: true, messages, tools: specs }),
  });
  const message = { role: 'assistant', content: '' };
  const onEvent = ({ data }) => {
    const delta = data === '[DONE]' ? {} : JSON.parse(data).choices[0].delta;
    message.content += delta.content ?? '';
    message.tool_calls ??= delta.tool_calls;
  };
  const parser = createParser({ onEvent });
  const decoder = new TextDecoder();
  for await (const bytes of body) parser.feed(decoder.decode(bytes, { stream: true }));
  return message;
}

async function executeTool({ id, function: { name, arguments: args } }) {
  const content = await tools.find((tool) => tool.name === name).execute(JSON.parse(args));
  return { role: 'tool', tool_call_id: id, content };
}

/**
 * Returns the reply to `text` and appends to `history`. `runDurably` runs a step and resolves once it is persisted.
 * `sendRequest` is undici's `request`, or a `fetch`.
 */
export async function runAgent(history, text, sendRequest, runDurably) {
  history.push({ role: 'user', content: text });
  for (;;) {
    const message = await runDurably(() => callModel(history, sendRequest));
    history.push(message);
    if (!message.tool_calls) return message.content;
    for (const call of message.tool_calls) history.push(await runDurably(() => executeTool(call)));
  }
}
