// Converts each provider's request to the Chat Completions format. Throws for a request that the provider would reject.
import assert from 'node:assert';
import { separateFiles, type ChatMessage } from './chat-history.ts';
import type { ChatRequest } from './model-server.ts';
import { toChatRequest, type ResponsesBody } from './responses-server.ts';

interface AnthropicBody {
  model: string;
  stream: boolean;
  max_tokens: number;
  system?: { text: string }[];
  tools?: { name: string; input_schema: { type: string } }[];
  messages: {
    role: string;
    content: {
      type: string;
      text: string;
      id: string;
      name: string;
      input: object;
      tool_use_id: string;
      content: string;
    }[];
  }[];
}

interface GeminiBody {
  systemInstruction?: { parts: { text: string }[] };
  tools?: { functionDeclarations: { name: string }[] }[];
  contents: {
    role: string;
    parts: {
      text?: string;
      thought?: boolean;
      functionCall?: { id: string; name: string; args: object };
      functionResponse?: { id: string; response: { content: string } };
    }[];
  }[];
}

const toSystemMessages = (parts: { text: string }[] = []): ChatMessage[] =>
  parts.map(({ text }) => ({ role: 'system', content: text }));
const toFunctionTools = (tools: { name: string }[] = []) => tools.map(({ name }) => ({ function: { name } }));
const createToolCall = (id: string, name: string, args: object) => ({
  id,
  type: 'function',
  function: { name, arguments: JSON.stringify(args) },
});
const createAssistantMessage = (content: string, calls: ChatMessage['tool_calls'] = []): ChatMessage => ({
  role: 'assistant',
  content,
  tool_calls: calls.length > 0 ? calls : undefined,
});

function convertAnthropicRequest(body: AnthropicBody): ChatRequest {
  assert(body.max_tokens > 0, 'max_tokens is required');
  assert(JSON.stringify(body).split('"cache_control"').length <= 5, 'at most 4 blocks may have cache_control');
  const ids = new Set<string>();
  const messages = body.messages.flatMap(({ role, content }, index): ChatMessage[] => {
    assert(role !== body.messages[index - 1]?.role, 'roles must alternate');
    assert(
      content.every(({ type, text }) => type !== 'text' || text.trim()),
      'text blocks must not be blank',
    );
    if (role === 'user') {
      return content.flatMap((block) => {
        if (block.type === 'tool_result')
          return { role: 'tool', tool_call_id: block.tool_use_id, content: block.content };
        return block.type === 'text' ? { role, content: block.text } : [];
      });
    }
    const toolUses = content.filter(({ type }) => type === 'tool_use');
    for (const { id } of toolUses) assert(/^[\w-]+$/.test(id) && ids.size < ids.add(id).size, `bad tool_use id ${id}`);
    return [
      createAssistantMessage(
        content.map(({ text }) => text).join(''),
        toolUses.map(({ id, name, input }) => createToolCall(id, name, input)),
      ),
    ];
  });
  return { ...body, messages: [...toSystemMessages(body.system), ...messages], tools: toFunctionTools(body.tools) };
}

function convertGeminiRequest(body: GeminiBody, model: string): ChatRequest {
  const messages = body.contents.flatMap(({ role, parts }, index): ChatMessage[] => {
    const callCount = body.contents[index - 1]?.parts.filter((part) => part.functionCall).length ?? 0;
    const results = parts.flatMap((part) => part.functionResponse ?? []);
    assert(parts.length > 0, 'parts must not be empty');
    assert(results.length === callCount, 'a turn must hold one response for each call of the turn before');
    if (callCount)
      return results.map(({ id, response }) => ({ role: 'tool', tool_call_id: id, content: response.content }));
    const text = parts.map((part) => (part.thought ? '' : part.text)).join('');
    if (role === 'user') return [{ role, content: text }];
    return [
      createAssistantMessage(
        text,
        parts.flatMap((part) => part.functionCall ?? []).map(({ id, name, args }) => createToolCall(id, name, args)),
      ),
    ];
  });
  const tools = toFunctionTools(body.tools?.flatMap((tool) => tool.functionDeclarations));
  return { model, stream: true, messages: [...toSystemMessages(body.systemInstruction?.parts), ...messages], tools };
}

export function readRequest(url: string, body: unknown): ChatRequest {
  if (url === '/v1/messages') return convertAnthropicRequest(body as AnthropicBody);
  if (url === '/v1/responses') return toChatRequest(body as ResponsesBody);
  const gemini = /^\/v1(?:beta)?\/models\/(.+):streamGenerateContent\?alt=sse$/.exec(url);
  if (gemini) return convertGeminiRequest(body as GeminiBody, gemini[1]!);
  assert(url === '/v1/chat/completions', `no provider has ${url}`);
  const chat = body as ChatRequest;
  const messages = chat.messages.map((message) =>
    message.role === 'developer' ? { ...message, role: 'system' } : message,
  );
  return { ...chat, messages: messages.map(separateFiles) };
}
