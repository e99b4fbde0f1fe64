// The chunks that turn one version of an assistant message into the next.
import { isToolPart } from './parts.js';
import type { Chunk, Part, Reply, ToolPart } from './types.js';

/**
 * `previous` is what the stream has written last, which may be another message.
 * No `start-step` is ever sent, so `reset-step` clears the whole message, which is then written again.
 */
export function createChunks(previous: Reply | undefined, next: Reply): Chunk[] {
  const isSameMessage = previous?.id === next.id;
  const start: Chunk = { type: 'start', messageId: next.id, messageMetadata: next.metadata };
  // The SDK lists its own mutable object at the first `start`, and a copy only at the next write.
  const chunks: Chunk[] = isSameMessage ? [] : [start, start];
  if (isSameMessage && previous.metadata !== next.metadata) chunks.push(start);
  const isIncremental = isSameMessage && previous.parts.every((part, index) => canUpdatePart(part, next.parts[index]));
  if (!isIncremental) chunks.push({ type: 'reset-step' });
  const writtenParts = isIncremental ? previous.parts : [];
  return [
    ...chunks,
    ...next.parts.flatMap((part, index) => createPartChunks(writtenParts[index], part, String(index))),
  ];
}

function canUpdatePart(previous: Part, next: Part | undefined): boolean {
  if (previous === next) return true;
  if (previous.type === 'text')
    return previous.state === 'streaming' && next?.type === 'text' && next.text.startsWith(previous.text);
  if (!next || !isToolPart(previous) || !isToolPart(next)) return false;
  // An approval is resolved by writing the message again, because no chunk removes one from its part.
  return previous.toolCallId === next.toolCallId && !previous.approval;
}

function createPartChunks(previous: Part | undefined, part: Part, id: string): Chunk[] {
  if (previous === part) return [];
  if (isToolPart(part)) return createToolChunks(part);
  switch (part.type) {
    case 'text': {
      const delta = part.text.slice(previous?.type === 'text' ? previous.text.length : 0);
      const chunks: Chunk[] = previous ? [] : [{ type: 'text-start', id }];
      if (delta) chunks.push({ type: 'text-delta', id, delta });
      if (part.state === 'done') chunks.push({ type: 'text-end', id });
      return chunks;
    }
    default:
      // A file, a notice and a steering message have the shape of their chunks. The SDK keeps the object.
      return [{ ...part } as Chunk];
  }
}

function createToolChunks(part: ToolPart): Chunk[] {
  const { toolCallId, input, approval } = part;
  const toolName = part.type.slice('tool-'.length);
  const chunks: Chunk[] = [{ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: true }];
  if (approval) chunks.push({ type: 'tool-approval-request', toolCallId, approvalId: approval.id });
  if (part.state === 'output-available')
    chunks.push({ type: 'tool-output-available', toolCallId, output: part.output });
  if (part.state === 'output-error') chunks.push({ type: 'tool-output-error', toolCallId, errorText: part.errorText });
  if (part.state === 'output-denied')
    chunks.push(
      { type: 'tool-approval-response', approvalId: part.approval.id, approved: false },
      { type: 'tool-output-denied', toolCallId },
    );
  return chunks;
}
