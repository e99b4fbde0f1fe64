import { assertPackagesInstalled } from '#libs/common';
import type { EndpointConfig } from '#libs/config';
import type { Model } from './model.js';
import { createOpenAiCompatibleModel } from './openai-compatible/openai-compatible.js';

export async function loadModel(config: EndpointConfig): Promise<Model> {
  const { provider } = config;
  if (provider === 'openai-compatible') return createOpenAiCompatibleModel(config);
  assertPackagesInstalled(`The ${provider} provider`, [`@ai-sdk/${provider}`]);
  return (await import('./ai-sdk/provider-model.js')).createProviderModel({ ...config, provider });
}
