import type { AgentConfig } from '#libs/config';
import type { CallTarget } from '../../model-caller.js';
import { createEndpoint } from '../../models/endpoint.js';
import { createHealthCheck } from '../../models/health-check.js';
import { probeResponsesApi } from './responses-probe.js';

/** Without `model`, only Codex has the URL and the credential, so there is no health check. */
export function createCallTarget({ model, runtime }: AgentConfig): CallTarget {
  const { model: name = model?.name ?? 'codex', model_provider: provider = 'login' } = runtime.config ?? {};
  if (!model) return { endpoint: createEndpoint({ name: name as string, baseUrl: `codex:${provider as string}` }) };
  const config = { ...model, name: name as string };
  return {
    endpoint: createEndpoint(config),
    checkHealth: createHealthCheck((signal) => probeResponsesApi(config, signal)),
  };
}
