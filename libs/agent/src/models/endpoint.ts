import { hash } from 'node:crypto';
import type { ModelConfig } from '#libs/config';
import type { ModelEndpoint } from '../admission.js';

type EndpointSettings = Pick<ModelConfig, 'name'> &
  Partial<Pick<ModelConfig, 'baseUrl' | 'apiKey' | 'headers' | 'limits'>>;

/** Agents with the same model and credential share one endpoint, as they share the provider's quota. */
export function createEndpoint({ name, baseUrl, apiKey, headers, limits = {} }: EndpointSettings): ModelEndpoint {
  return { id: hash('sha256', JSON.stringify([baseUrl, name, apiKey, headers])).slice(0, 16), name, limits };
}
