// The circuit breaker and the limits that all workers share for each model. The runner provides them.
import type { ModelConfig } from '#libs/config';
import type { Usage } from '#libs/session';
import type { RetryableModelError } from './models/model.js';

/** One model at one provider, with one credential. */
export interface ModelEndpoint {
  /** A digest, which reveals no credential. */
  id: string;
  /** For logs and metrics. */
  name: string;
  limits: NonNullable<ModelConfig['limits']>;
}

/** The right to call a model. Dispose of it when the call ends. */
export interface ModelPermit extends Disposable {
  /** The breaker is open, and this call's success closes it. */
  readonly isProbe: boolean;
  /** Call whenever the model has responded. */
  reportSuccess(usage?: Usage): void;
  /** Returns whether the failure is not this session's alone, in which case the next permit waits for the model. */
  reportFailure(error: RetryableModelError): boolean;
  /** The provider has said that it accepts no request for `durationMs`. */
  pauseRequests(durationMs: number): void;
}

export type DenialCause = 'outage' | 'learned-limit' | 'configured-limit';

export interface PermitDenial {
  cause: DenialCause;
  /** The model is answering other runs, so this one only waits for its turn. */
  isResponding: boolean;
}

export interface ModelAdmission {
  /** Present if the run was delayed since its last assistant message. */
  readonly failedAttemptCount?: number;
  /** Never waits for a permit. `estimateTokens` covers the call's input and output, and is called only under a limit. */
  acquirePermit(endpoint: ModelEndpoint, estimateTokens: () => number): Promise<ModelPermit | PermitDenial>;
}
