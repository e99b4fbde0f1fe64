import { ProtocolError, SdkError, SdkHttpError, type CallToolResult } from '@modelcontextprotocol/client';
import type { ToolImage } from '../tool.js';

export const STATE_LOST_NOTICE =
  '[This call used a new connection to the server. Any state that earlier calls left there is gone.]\n';

export interface CallOutcome {
  result: CallToolResult;
  /** The session's previous result came from a connection that has since closed. */
  isStateLost: boolean;
}

/** A result as text for the model, followed by its images. Throws if the tool reported a failure. */
export function formatToolResult({ result, isStateLost }: CallOutcome): string | (string | ToolImage)[] {
  const { content, structuredContent, isError } = result;
  const lines = content.filter(({ type }) => isError || type !== 'image').map(formatContentBlock);
  const images = content.flatMap((block): ToolImage[] =>
    block.type === 'image' ? [{ type: 'image', mediaType: block.mimeType, data: block.data }] : [],
  );
  if (structuredContent !== undefined && !content.some(({ type }) => type === 'text')) {
    lines.push(JSON.stringify(structuredContent));
  }
  const text = (isStateLost ? STATE_LOST_NOTICE : '') + (lines.join('\n') || (images.length > 0 ? '' : '(no output)'));
  if (isError) throw new Error(text);
  return images.length > 0 ? [text, ...images].filter(Boolean) : text;
}

function formatContentBlock(block: CallToolResult['content'][number]): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'resource_link':
      return `[${block.name}: ${block.uri}]`;
    case 'resource':
      return 'text' in block.resource ? block.resource.text : `[${block.resource.uri} is not text, and is left out]`;
    default:
      return `[${block.mimeType} content is left out]`;
  }
}

/** Why a request failed. An HTTP error's body can echo a header, and a network error the URL, so neither is quoted. */
export function describeError(error: unknown): string {
  if (error instanceof SdkHttpError) return `HTTP ${error.status}`;
  if (error instanceof ProtocolError || error instanceof SdkError) return error.message;
  const { code, cause, name } = error as NodeJS.ErrnoException;
  return code ?? (cause ? describeError(cause) : name);
}
