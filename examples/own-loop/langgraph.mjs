// An agent as a LangGraph graph. Its model node records each message, and a `boundary` node ends each turn.
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { END, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI, OpenAIClient } from '@langchain/openai';
import { defineLoop } from 'steerq/runtime';
import { z } from 'zod';
import { createDelay } from './delay.mjs';
import { findOrder } from './orders.mjs';

// It reads OPENAI_API_KEY and OPENAI_BASE_URL. steerq retries instead of the SDK, within its circuit breaker.
const model = new ChatOpenAI({ model: process.env.OPENAI_MODEL ?? 'gpt-5-mini', maxRetries: 0 });

const tools = [
  tool(({ order }, { signal }) => findOrder(order, signal), {
    name: 'find_order',
    description: 'Find an order by its number',
    schema: z.object({ order: z.string() }),
  }),
];
const getAllowedTools = (run) => tools.filter(({ name }) => run.allows(name));

async function callModel({ messages }, { context: { run }, signal }) {
  // Not `invoke` with `streaming: true`, which downloads a tokenizer from a third party to estimate the usage.
  let response;
  try {
    for await (const chunk of await model.bindTools(getAllowedTools(run)).stream(messages, { signal })) {
      run.write(chunk.text);
      response = response?.concat(chunk) ?? chunk;
    }
  } catch (error) {
    throw isTransientError(error) ? createDelay(error, error.status, error.headers?.get('retry-after')) : error;
  }
  const { input_tokens: inputTokens, output_tokens: outputTokens } = response.usage_metadata ?? {};
  // Before the tools run, so that a crash never runs one twice.
  await run.say({ text: response.text, toolCalls: response.tool_calls, usage: { inputTokens, outputTokens } });
  return { messages: [response] };
}

// LangChain renames a timeout, and `fetch` reports a stream that breaks as "terminated".
const isTransientError = (error) =>
  error instanceof OpenAIClient.APIConnectionError ||
  error.name === 'TimeoutError' ||
  error.message === 'terminated' ||
  error.status >= 500 ||
  ([408, 429].includes(error.status) && error.code !== 'insufficient_quota');

const callTools = (state, config) => new ToolNode(getAllowedTools(config.context.run)).invoke(state, config);

async function endTurn({ messages }, { context: { run } }) {
  const results = messages.slice(messages.findLastIndex((message) => message.type === 'ai') + 1);
  const steered = await run.endTurn(
    results.map((result) => ({ callId: result.tool_call_id, output: result.text, isError: result.status === 'error' })),
  );
  return { messages: steered.map(toLangChainMessage) };
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode('model', callModel)
  .addNode('tools', callTools)
  .addNode('boundary', endTurn)
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition, { tools: 'tools', [END]: 'boundary' })
  .addEdge('tools', 'boundary')
  .addConditionalEdges('boundary', ({ messages }) => (messages.at(-1).type === 'ai' ? END : 'model'))
  .compile();

export default defineLoop(async (run) => {
  const messages = (await run.history()).map(toLangChainMessage);
  if (run.instructions) messages.unshift(new SystemMessage(run.instructions));
  // steerq's `limits.turns` ends an infinite loop.
  await graph.invoke({ messages }, { context: { run }, signal: run.signal, recursionLimit: 10_000 });
});

function toLangChainMessage({ role, text, toolCalls, callId }) {
  if (role === 'user') return new HumanMessage(text);
  if (role === 'tool') return new ToolMessage({ content: text, tool_call_id: callId });
  return new AIMessage({ content: text, tool_calls: toolCalls });
}
