import { fetchWithProxy } from '#libs/common';
import type { EndpointConfig } from '#libs/config';
import { getAuthorizationHeader } from '../../models/authorization.js';
import { HEALTH_CHECK_PROMPT } from '../../models/health-check.js';
import { createConnectionError, createStatusError } from '../../models/http-errors.js';

/**
 * Rejects unless the model answers `HEALTH_CHECK_PROMPT` over the Responses API. Codex has its own client, so the
 * `openai` provider's optional package may not be installed.
 */
export async function probeResponsesApi(
  { baseUrl, name, apiKey, headers }: EndpointConfig,
  signal: AbortSignal,
): Promise<void> {
  const url = new URL(baseUrl);
  const authorization = getAuthorizationHeader(url, apiKey);
  const throwConnectionError = (error: Error): never => {
    throw createConnectionError((error.cause ?? error) as Error);
  };
  const response = await fetchWithProxy(`${url.origin}${url.pathname.replace(/\/+$/, '')}/responses${url.search}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(authorization && { authorization }), ...headers },
    body: JSON.stringify({
      model: name,
      input: [{ role: 'user', content: HEALTH_CHECK_PROMPT }],
      stream: true,
      store: false,
    }),
    redirect: 'manual',
    signal,
  }).catch(throwConnectionError);
  const body = await response.text().catch(throwConnectionError);
  if (response.ok && body.includes('response.completed')) return;
  if (response.ok || response.status === 404)
    throw new Error(`Codex needs the Responses API, and this gave no such answer (HTTP ${response.status}).`);
  throw createStatusError(response.status, body);
}
