import { z } from 'zod';
import { count, headers, headerValue, httpUrl, milliseconds, createEnum, jsonSchemaOverrides } from './fields.js';

const DEFAULT_BASE_URLS = {
  'openai-compatible': undefined,
  anthropic: 'https://api.anthropic.com/v1',
  openai: 'https://api.openai.com/v1',
  google: 'https://generativelanguage.googleapis.com/v1beta',
};
export type Provider = keyof typeof DEFAULT_BASE_URLS;

export const DEFAULT_RETRY_TIMEOUT_MS = 3_600_000;

const options = z.record(z.string(), z.json());
jsonSchemaOverrides.set(options, z.looseObject({}));

const endpoint = {
  provider: createEnum(Object.keys(DEFAULT_BASE_URLS) as Provider[]).default('openai-compatible'),
  baseUrl: httpUrl,
  name: z.string().trim().min(1),
  apiKey: headerValue.optional(),
  headers: headers.optional(),
  /** Provider-specific settings, such as the reasoning effort. */
  options: options.optional(),
  maxOutputTokens: count.optional(),
  /** If set, the attempts after the first. */
  retries: z.int().min(0).max(20).optional(),
  /** Over all workers. */
  limits: z
    .strictObject({
      concurrency: count.optional(),
      requestsPerMinute: count.optional(),
      tokensPerMinute: count.optional(),
    })
    .optional(),
  idleTimeoutMs: milliseconds.default(120_000),
};

function applyDefaultBaseUrl(input: unknown): unknown {
  const provider = endpoint.provider.safeParse((input as { provider?: unknown } | null)?.provider).data;
  const baseUrl = provider && DEFAULT_BASE_URLS[provider];
  return baseUrl ? { baseUrl, ...(input as object) } : input;
}

/** A gateway may need no key, but a provider's own URL does. */
const apiKeyCheck = z.refine<{ provider: Provider; baseUrl: string; apiKey?: string; headers?: object }>(
  ({ provider, baseUrl, apiKey, headers }) => baseUrl !== DEFAULT_BASE_URLS[provider] || !!apiKey || !!headers,
  { path: ['apiKey'], error: 'is missing' },
);

const fallbackInput = z.strictObject(endpoint).partial({ baseUrl: true });
const fallback = z.preprocess(
  (input: z.input<typeof fallbackInput>) => applyDefaultBaseUrl(input),
  z.strictObject(endpoint).check(apiKeyCheck),
);

const model = z.strictObject({
  ...endpoint,
  contextTokens: z.int().min(1000).optional(),
  /** How long a run waits out transient errors. */
  retryTimeoutMs: milliseconds.default(DEFAULT_RETRY_TIMEOUT_MS),
  fallback: fallback.optional(),
});
const modelInput = model.partial({ baseUrl: true, name: true });
export const modelSchema = z.preprocess(
  (input: z.input<typeof modelInput>) => applyDefaultBaseUrl(input),
  model.check(apiKeyCheck),
);

// The provider may supply `baseUrl`. For the primary model, the environment may supply `baseUrl` and `name`.
jsonSchemaOverrides.set(fallback, fallbackInput);
jsonSchemaOverrides.set(modelSchema, modelInput);

/** The settings that a model and its fallback both have. */
export type EndpointConfig = z.output<typeof fallback>;
export type ModelConfig = z.output<typeof modelSchema>;
