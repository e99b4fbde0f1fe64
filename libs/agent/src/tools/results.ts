import { inspect } from 'node:util';
import { truncateText } from '#libs/session';
import type { ToolFileCollector } from './tool-file-collector.js';
import type { ToolImage } from './tool.js';

/** Converts a tool's return value to text for the model. Throws if it is not JSON-serializable. */
export const serializeToolOutput = (value: unknown): string =>
  typeof value === 'string' ? value : (JSON.stringify(value) ?? '(no output)');

function isToolImage(value: unknown): value is ToolImage {
  const { type, mediaType, data } = (value ?? {}) as Partial<ToolImage>;
  return type === 'image' && typeof mediaType === 'string' && (typeof data === 'string' || data instanceof Uint8Array);
}

/** Moves a return value's images to `files`, and returns its text. A value without images is returned unchanged. */
export function replaceImages(value: unknown, files: ToolFileCollector): unknown {
  const parts: unknown[] = Array.isArray(value) ? value : [value];
  if (!parts.some(isToolImage)) return value;
  return parts.map((part) => (isToolImage(part) ? files.addImage(part) : serializeToolOutput(part))).join('\n');
}

/** The message of whatever was thrown, without a stack. */
export function getErrorMessage(thrown: unknown): string {
  const message = (thrown as { message?: unknown } | null | undefined)?.message ?? thrown;
  return typeof message === 'string' ? message : inspect(message);
}

export function truncateResult(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const prefix = truncateText(text, maxChars).slice(0, -'…'.length);
  // Joining copies, where a bare slice would keep the whole text in memory.
  return [prefix, `[Cut: these are the first ${prefix.length} of ${text.length} characters.]`].join('\n');
}
