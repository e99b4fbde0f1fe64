import { hash } from 'node:crypto';
import type { EndpointConfig } from '#libs/config';
import type { ModelEndpoint } from '../../admission.js';
import type { CallTarget } from '../../model-caller.js';
import { createEndpoint } from '../../models/endpoint.js';
import { createHealthCheck, HEALTH_CHECK_PROMPT } from '../../models/health-check.js';
import { getModelId, type Model } from '../../models/model.js';
import { measureWindow } from '../../repairs/truncation.js';
import { DEFAULT_OUTPUT_TOKENS } from './tokens.js';

const WINDOW_PROBE_TIMEOUT_MS = 120_000;
const MAX_WINDOW_PROBE_TOKENS = 100_000;

/** An agent's model, or its fallback. */
export class NativeModel implements CallTarget {
  readonly endpoint: ModelEndpoint;
  readonly outputTokens: number;
  readonly modelId: string;
  /** Its key in a session's `modelProfiles`. Two servers may use different templates for one model. */
  readonly profileKey: string;
  readonly checkHealth = createHealthCheck((signal) => {
    const history = [{ role: 'user', text: HEALTH_CHECK_PROMPT }] as const;
    return this.client.generateMessage({ history, tools: [], signal, onText: () => {} });
  });
  private windowProbe?: { tokenCount: number; result: Promise<number | undefined> };

  constructor(
    readonly client: Model,
    config: Pick<EndpointConfig, 'name'> & Partial<EndpointConfig>,
    readonly isFallback = false,
  ) {
    this.endpoint = createEndpoint(config);
    this.modelId = getModelId(config as EndpointConfig);
    this.profileKey = `${config.name}@${hash('sha256', config.baseUrl ?? '').slice(0, 8)}`;
    this.outputTokens = config.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS;
  }

  /**
   * Resolves to the context window, if the model truncates a prompt of about `promptTokens`. A negative result is
   * reused, so that a model which only reports low counts is not probed for each request.
   */
  async findTruncatingWindow(promptTokens: number): Promise<number | undefined> {
    if (!this.windowProbe || this.windowProbe.tokenCount < Math.min(promptTokens, MAX_WINDOW_PROBE_TOKENS)) {
      const tokenCount = Math.min(Math.ceil(2 * promptTokens), MAX_WINDOW_PROBE_TOKENS);
      const result = measureWindow(this.client, tokenCount, AbortSignal.timeout(WINDOW_PROBE_TIMEOUT_MS));
      this.windowProbe = { tokenCount, result: result.catch(() => undefined) };
    }
    const windowTokens = await this.windowProbe.result;
    // The operator may raise the window at any time.
    if (windowTokens) this.windowProbe = undefined;
    return windowTokens;
  }
}
