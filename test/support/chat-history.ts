/** A message of the Chat Completions API. */
export interface ChatMessage {
  role: string;
  content?: string | null;
  tool_calls?: { id: string; type: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
  /** The parts that came after the text. */
  files?: unknown[];
}

/** Turns content that came as parts into its text and `files`. */
export function separateFiles(message: ChatMessage): ChatMessage {
  if (!Array.isArray(message.content)) return message;
  const [{ text }, ...files] = message.content as unknown as [{ text: string }, ...unknown[]];
  return { ...message, content: text, files };
}

/** Splits a user message into steerq's header line and the sender's text. */
export function splitUserMessage({ content }: ChatMessage): { header: unknown; text: string } {
  const [, header, text = content ?? ''] = /^\[message-from (\{[^\n]*\})\]\n(.*)$/s.exec(content ?? '') ?? [];
  return { header: header && JSON.parse(header), text };
}

/** One line to compare: `user: A`, `assistant: work(), read()`, `tool: done`, `assistant: Hello`. */
export function describeMessage(message: ChatMessage): string {
  if (message.role === 'user') return `user: ${splitUserMessage(message).text}`;
  const calls = (message.tool_calls ?? []).map((call) => `${call.function.name}()`);
  return `${message.role}: ${[message.content, ...calls].filter(Boolean).join(', ')}`;
}

/** Why a strict provider would refuse this history, if it would. */
export function findHistoryViolation(messages: ChatMessage[]): string | undefined {
  const unanswered: string[] = [];
  for (const [index, { role, content, tool_calls: calls, tool_call_id: callId }] of messages.entries()) {
    if (!['system', 'user', 'assistant', 'tool'].includes(role)) return `message ${index} has the role ${role}`;
    if (calls?.length === 0) return `message ${index} has an empty tool_calls`;
    if (!calls && !content?.trim()) return `message ${index} is empty`;
    if (role === 'tool') {
      if (unanswered.shift() !== callId) return `message ${index} is a result for ${callId}, which is not due`;
    } else if (unanswered.length) return `message ${index} comes before the result of ${unanswered[0]}`;
    unanswered.push(...(calls ?? []).map((call) => call.id));
  }
  if (unanswered.length) return `${unanswered[0]} has no result`;
  return ['user', 'tool'].includes(messages.at(-1)?.role ?? '') ? undefined : 'there is nothing to answer';
}
