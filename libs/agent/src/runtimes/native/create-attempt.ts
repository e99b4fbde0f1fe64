import type { AssistantMessage } from '#libs/session';
import type { Attempt } from '../../model-caller.js';
import type { Prompt } from '../../models/model.js';
import type { NativeModel } from './native-model.js';
import { estimatePromptTokens } from './tokens.js';

export const createAttempt = (prompt: Prompt, signal: AbortSignal): Attempt<NativeModel, AssistantMessage> => ({
  estimateTokens: ({ outputTokens }) => estimatePromptTokens(prompt) + outputTokens,
  async sendRequest({ client, endpoint, isFallback }, permit) {
    const onQuotaExhausted = (durationMs: number): void => permit.pauseRequests(durationMs);
    const message = await client.generateMessage({ ...prompt, signal, onQuotaExhausted });
    permit.reportSuccess(message.usage);
    return { ...message, model: endpoint.name, fallback: isFallback ? endpoint.name : undefined };
  },
});
