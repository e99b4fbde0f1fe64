// An agent as the AI SDK's manual loop. The SDK calls the model and validates its calls, and the loop runs them.
import { createOpenAI } from '@ai-sdk/openai';
import { APICallError, streamText, tool } from 'ai';
import { defineLoop } from 'steerq/runtime';
import { z } from 'zod';
import { createDelay } from './delay.mjs';
import { findOrder } from './orders.mjs';

// It reads OPENAI_API_KEY and OPENAI_BASE_URL.
const model = createOpenAI().chat(process.env.OPENAI_MODEL ?? 'gpt-5-mini');

const tools = {
  find_order: tool({
    description: 'Find an order by its number',
    inputSchema: z.object({ order: z.string() }),
    execute: ({ order }, { abortSignal }) => findOrder(order, abortSignal),
  }),
};

// steerq's `limits.turns` ends an infinite loop.
export default defineLoop(async (run) => {
  for (;;) {
    const { text, toolCalls, usage } = await callModel(run);
    // Before the tools run, so that a crash never runs one twice.
    await run.say({
      text,
      toolCalls: toolCalls.map((call) => ({ id: call.toolCallId, name: call.toolName, args: call.input })),
      usage,
    });
    const steered = await run.endTurn(await Promise.all(toolCalls.map((call) => callTool(call, run.signal))));
    if (toolCalls.length === 0 && steered.length === 0) return;
  }
});

async function callModel(run) {
  const allowedTools = Object.entries(tools).filter(([name]) => run.allows(name));
  const result = streamText({
    model,
    instructions: run.instructions,
    messages: (await run.history()).map(toModelMessage),
    // Without `execute`, the SDK returns the calls and runs none.
    tools: Object.fromEntries(allowedTools.map(([name, definition]) => [name, { ...definition, execute: undefined }])),
    abortSignal: run.signal,
    // steerq retries instead, within its circuit breaker.
    maxRetries: 0,
    // The default prints the whole request. Errors are thrown below.
    onError() {},
  });
  try {
    for await (const part of result.stream) {
      if (part.type === 'text-delta') run.write(part.text);
      if (part.type === 'error') throw part.error;
    }
  } catch (error) {
    throw isTransientError(error)
      ? createDelay(error, error.statusCode, error.responseHeaders?.['retry-after'])
      : error;
  }
  return (await result.steps).at(-1);
}

// A stream that breaks has the status 200.
const isTransientError = (error) => APICallError.isInstance(error) && (error.isRetryable || error.statusCode === 200);

async function callTool({ toolCallId, toolName, input, invalid, error }, abortSignal) {
  // A call is invalid if its input violates the schema, or if its tool was not offered to this run.
  if (invalid) return { callId: toolCallId, output: String(error), isError: true };
  try {
    return { callId: toolCallId, output: await tools[toolName].execute(input, { toolCallId, abortSignal }) };
  } catch (toolError) {
    return { callId: toolCallId, output: String(toolError), isError: true };
  }
}

function toModelMessage(message) {
  const { role, text } = message;
  if (role === 'tool') {
    const output = { type: message.isError ? 'error-text' : 'text', value: text };
    return { role, content: [{ type: 'tool-result', toolCallId: message.callId, toolName: message.name, output }] };
  }
  const extraParts =
    role === 'user'
      ? message.files.map(({ mediaType, base64 }) => ({ type: 'file', mediaType, data: base64 }))
      : message.toolCalls.map(({ id, name, args }) => ({
          type: 'tool-call',
          toolCallId: id,
          toolName: name,
          input: args,
        }));
  return { role, content: [{ type: 'text', text }, ...extraParts] };
}
