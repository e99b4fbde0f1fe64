import type { FinishReason } from '#libs/session';
import { ADVICE } from './failure-advice.js';
import { ContextOverflowError, RejectedHistoryError, RetryableModelError } from './model.js';
import { sanitizeField } from './provider-error.js';
import { createIncompleteStreamError } from './response-limits.js';

/**
 * Throws if the reason says that the response is unusable. `reason` is the standard name, and `nativeReason` is the
 * provider's own, where a gateway or a package has translated it.
 */
export function normalizeFinishReason(
  reason: string,
  nativeReason: string | undefined,
  hasToolCalls: boolean,
): FinishReason {
  const hasReason = (pattern: RegExp): boolean => pattern.test(reason) || pattern.test(nativeReason ?? '');
  const createProviderError = (): { code?: string } => ({ code: sanitizeField(nativeReason ?? reason) });

  if (hasReason(/^(content[_-]filter|sensitive$|refusal$)/)) {
    const message = `The model's content filter stopped the answer. ${ADVICE.rephrase}`;
    throw new RejectedHistoryError(message, createProviderError(), 'content-filter');
  }
  if (hasReason(/^model_context_window_exceeded$/))
    throw new ContextOverflowError(`The model's context window filled up. ${ADVICE.startNew}`, createProviderError());
  if (hasReason(/malformed_|^unexpected_tool_call$/i)) {
    const providerError = createProviderError();
    throw new RetryableModelError("The model's answer was malformed.", { kind: 'response', providerError });
  }
  if (hasReason(/^(error|network_error|interrupted|abort(ed)?|insufficient_system_resource)$/))
    throw createIncompleteStreamError(createProviderError());
  if (hasReason(/^(length|model_length|max_tokens)$/i)) return 'length';
  return hasToolCalls ? 'tool-calls' : 'stop';
}
