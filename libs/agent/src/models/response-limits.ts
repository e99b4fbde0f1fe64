// Limits and errors that all model clients apply to a response.
import { randomBytes } from 'node:crypto';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { ToolCall } from '#libs/session';
import type { ProviderErrorFields } from '../runtime.js';
import { ADVICE } from './failure-advice.js';
import { InvalidModelResponseError, RetryableModelError } from './model.js';

export const MAX_RESPONSE_CHARS = 1_000_000;
/** Fits the longest response in one event, with every character escaped. */
const MAX_EVENT_CHARS = 8 * MAX_RESPONSE_CHARS;
const MAX_TOOL_CALLS = 256;

const createResponseTooLargeError = (): InvalidModelResponseError =>
  new InvalidModelResponseError(
    `The model's answer is longer than ${MAX_RESPONSE_CHARS} characters. ${ADVICE.askForLess}`,
    'model-refused',
    { code: 'response_too_large' },
  );
export const createIncompleteStreamError = (
  providerError: ProviderErrorFields = { code: 'incomplete_stream' },
): RetryableModelError => new RetryableModelError("The model's answer broke off.", { providerError });
export const createUnreadableResponseError = (): RetryableModelError =>
  new RetryableModelError("The model's answer could not be read.", {
    kind: 'response',
    providerError: { code: 'unreadable_response' },
  });

/** Parses server-sent events. Its `feed` throws when an event exceeds `MAX_EVENT_CHARS`. */
export function createEventParser(onData: (data: string) => void): EventSourceParser {
  return createParser({
    maxBufferSize: MAX_EVENT_CHARS,
    onEvent: ({ data }) => onData(data),
    onError: ({ type }) => {
      if (type === 'max-buffer-size-exceeded') throw createResponseTooLargeError();
    },
  });
}

/** Throws as soon as a response exceeds `MAX_RESPONSE_CHARS` or `MAX_TOOL_CALLS`. */
export class ResponseSizeLimiter {
  private charCount = 0;
  private toolCallCount = 0;

  countText(text: string): string {
    this.charCount += text.length;
    if (this.charCount > MAX_RESPONSE_CHARS) throw createResponseTooLargeError();
    return text;
  }

  countToolCall(): void {
    if (++this.toolCallCount <= MAX_TOOL_CALLS) return;
    throw new InvalidModelResponseError(
      `The model asked for more than ${MAX_TOOL_CALLS} tool calls at once. ${ADVICE.askForLess}`,
      'model-refused',
      { code: 'too_many_tool_calls' },
    );
  }
}

/** Gives each call a unique id. `isTruncated` means that the response reached the output token limit. */
export function finalizeToolCalls(calls: ToolCall[], isTruncated = false): ToolCall[] {
  // Blank arguments mean {}, so a call that was truncated before its arguments gets invalid JSON and is rejected.
  const lastCall = calls.at(-1);
  if (isTruncated && lastCall && !lastCall.arguments.trim()) lastCall.arguments = '{';

  const usedIds = new Set<string>();
  for (const call of calls) {
    if (!call.id || usedIds.has(call.id)) call.id = `call_${randomBytes(12).toString('hex')}`;
    usedIds.add(call.id);
  }
  return calls;
}
