import type { JSONObject, LanguageModelV4CallOptions as CallOptions } from '@ai-sdk/provider';
import type { EndpointConfig } from '#libs/config';
import type { AssistantMessage } from '#libs/session';
import { ConnectionPool } from '../connection-pool.js';
import { getModelId, type Model, type ModelRequest } from '../model.js';
import { reportExhaustedQuota } from '../rate-limit-headers.js';
import { RequestSender } from '../request-sender.js';
import { ResponseSizeLimiter } from '../response-limits.js';
import { NO_PARAMETERS } from '../sanitize.js';
import { MessageAccumulator } from './message-accumulator.js';
import { convertChunkError, convertThrownError } from './errors.js';
import { createPooledFetch, type ResponseObserver } from './fetch.js';
import { inlineReferences } from './inline-references.js';
import { PROVIDER_PACKAGES, type PackagedProvider, type RequestForm } from './packages.js';
import { addCacheMarkers, buildPrompt } from './prompt.js';
import { TextCoalescer } from './text-coalescer.js';

/** A model behind one of the AI SDK's provider packages. Their `doStream` neither retries nor reports telemetry. */
export async function createProviderModel(config: EndpointConfig & { provider: PackagedProvider }): Promise<Model> {
  const { provider, name, headers, maxOutputTokens } = config;
  const {
    readText,
    defaultOptions,
    formPatterns = {},
    hasNonStrictTools,
    hasToolErrorFlag,
    normalizeError = (error) => error,
  } = PROVIDER_PACKAGES[provider];
  const { cacheControl, ...options }: JSONObject = { ...defaultOptions, ...config.options };
  const url = new URL(config.baseUrl);
  const pool = new ConnectionPool(url.origin, config.idleTimeoutMs);
  const observers = new WeakMap<AbortSignal, ResponseObserver>();
  const model = await PROVIDER_PACKAGES[provider].createModel(name, {
    baseURL: url.origin + url.pathname.replace(/\/+$/, ''),
    // Left undefined, a package would find a key in the environment and send it to whatever base URL is set.
    apiKey: config.apiKey ?? '',
    headers,
    fetch: createPooledFetch(pool, url.search, observers),
  });

  function buildCallOptions(
    request: ModelRequest,
    forms: ReadonlySet<RequestForm>,
    abortSignal: AbortSignal,
  ): CallOptions {
    const prompt = buildPrompt(request, getModelId(config), hasToolErrorFlag);
    if (cacheControl) addCacheMarkers(prompt, { [provider]: { cacheControl } }, request.sharedInstructionsLength);
    const tools = request.tools.map(({ name, description, parameters = {} }) => ({
      type: 'function' as const,
      name,
      description,
      inputSchema: {
        ...NO_PARAMETERS,
        ...(forms.has('inline-references') ? inlineReferences(parameters) : parameters),
      } as object,
      strict: hasNonStrictTools ? false : undefined,
    }));
    return { prompt, tools, maxOutputTokens, providerOptions: { [provider]: options }, abortSignal };
  }

  async function sendAttempt(
    request: ModelRequest,
    forms: ReadonlySet<RequestForm>,
    onErrorBody: ResponseObserver['onErrorBody'],
  ): Promise<AssistantMessage> {
    const { signal } = request;
    signal.throwIfAborted();
    const attemptController = new AbortController();
    // The text bypasses the loop below, so it needs its own checks.
    const streamedSizeLimiter = new ResponseSizeLimiter();
    const streamText = (text: string): void => {
      if (!attemptController.signal.aborted) request.onText(streamedSizeLimiter.countText(text));
    };
    observers.set(attemptController.signal, {
      onHeaders: (headers) => reportExhaustedQuota(headers, request),
      onErrorBody,
      transformBody: (body) => new TextCoalescer(readText, streamText).transformBody(body),
    });
    const abortAttempt = (): void => attemptController.abort();
    signal.addEventListener('abort', abortAttempt);
    try {
      const accumulator = new MessageAccumulator(getModelId(config));
      const { stream } = await model.doStream(buildCallOptions(request, forms, attemptController.signal));
      for await (const chunk of stream.values({ preventCancel: true })) {
        signal.throwIfAborted();
        if (chunk.type === 'error') throw convertChunkError(normalizeError(chunk.error));
        accumulator.addChunk(chunk);
      }
      return accumulator.buildMessage();
    } catch (error) {
      abortAttempt();
      throw signal.aborted ? signal.reason : convertThrownError(normalizeError(error));
    } finally {
      signal.removeEventListener('abort', abortAttempt);
    }
  }

  const sender = new RequestSender<RequestForm>(config, formPatterns);
  return {
    generateMessage: (request) => sender.sendRequest((forms, onErrorBody) => sendAttempt(request, forms, onErrorBody)),
    close: () => pool.close(),
  };
}
