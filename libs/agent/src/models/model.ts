import type { EndpointConfig } from '#libs/config';
import type { AssistantMessage, HistoryEntry } from '#libs/session';
import type { ToolSpec } from '../run.js';
import { RunFailedError, type ProviderErrorFields } from '../runtime.js';

export interface ModelRequest {
  instructions?: string;
  /** Present if only this many characters of `instructions` are the same in every run. */
  sharedInstructionsLength?: number;
  history: readonly HistoryEntry[];
  tools: readonly ToolSpec[];
  signal: AbortSignal;
  onText: (text: string) => void;
  /** The response's headers say that the provider accepts no further request for `durationMs`. */
  onQuotaExhausted?: (durationMs: number) => void;
}

export type Prompt = Omit<ModelRequest, 'signal'>;

/** Calls the model, with retries. `buildPrompt` is called for each attempt, with the current history. */
export type CallModel = (
  buildPrompt: (history: readonly HistoryEntry[]) => Prompt | Promise<Prompt>,
) => Promise<AssistantMessage>;

export interface Model {
  /** Makes one attempt at the next assistant message. Rejects as soon as `request.signal` aborts. */
  generateMessage(request: ModelRequest): Promise<AssistantMessage>;
  close?(): Promise<void>;
}

/**
 * - `outage`: the provider is unreachable or overloaded. It counts towards the circuit breaker.
 * - `rate-limit`: the provider refused the request for its rate limit.
 * - `server-error`: an HTTP 500, which some servers also return for a history that they cannot process.
 * - `response`: the provider responded, but this one response is unusable.
 */
export type TransientErrorKind = 'outage' | 'rate-limit' | 'server-error' | 'response';

interface TransientErrorOptions {
  kind?: TransientErrorKind;
  retryAfterMs?: number;
  providerError?: ProviderErrorFields;
}

/** A transient failure. */
export class RetryableModelError extends RunFailedError {
  readonly kind: TransientErrorKind;
  readonly retryAfterMs: number;

  constructor(message: string, { kind = 'outage', retryAfterMs = 0, providerError }: TransientErrorOptions = {}) {
    super(message, 'model-unavailable', providerError);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

/** What a rejection's wording points to, where it is a known one. */
export type RejectionCause = 'message-order' | 'stale-reasoning' | 'content-filter';

/** The model rejects this history, and would again. A changed one may pass. */
export class RejectedHistoryError extends RunFailedError {
  constructor(
    message: string,
    providerError?: ProviderErrorFields,
    readonly rejectionCause?: RejectionCause,
  ) {
    super(message, rejectionCause === 'content-filter' ? 'content-filter' : 'model-refused', providerError);
  }
}

/** The request exceeds the model's context window. */
export class ContextOverflowError extends RunFailedError {
  constructor(message: string, providerError?: ProviderErrorFields) {
    super(message, 'context-overflow', providerError);
  }
}

/** The model is available, but its response exceeded a size limit. */
export class InvalidModelResponseError extends RunFailedError {}

/** The request or its response exceeded a size limit. */
export const isSizeError = (error: unknown): boolean =>
  error instanceof ContextOverflowError || error instanceof InvalidModelResponseError;

/** A permanent failure of one request at one model. */
export type RequestError = RejectedHistoryError | ContextOverflowError | InvalidModelResponseError;

export const isRequestError = (error: unknown): error is RequestError =>
  error instanceof RejectedHistoryError || isSizeError(error);

/** Stored with reasoning data, because any other model would reject its signatures. */
export const getModelId = ({ provider, name }: EndpointConfig): string => `${provider}/${name}`;
