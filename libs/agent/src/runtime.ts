import type { DelayRequest, FailureCode } from '#libs/session';
import type { ModelEndpoint } from './admission.js';
import type { Run } from './run.js';

/** An agent loop. */
export interface Runtime {
  /** The models that its runs request permits for. */
  readonly endpoints: readonly ModelEndpoint[];
  /** Executes a new or resumed run to its end. An error fails the run, except a `RunDelayedError`. */
  executeRun(run: Run): Promise<void>;
  close(): Promise<void>;
}

/** What a provider said about an error, for the worker's log. It holds no secret and no message text. */
export interface ProviderErrorFields {
  status?: number;
  type?: string;
  code?: string;
  param?: string;
}

/** A failure whose message may be shown to the people in the chat. Any other error is only logged. */
export class RunFailedError extends Error {
  constructor(
    message: string,
    readonly code: FailureCode = 'internal',
    readonly providerError?: ProviderErrorFields,
  ) {
    super(message);
  }
}

/** Releases the run until its model may be called again. */
export class RunDelayedError extends Error {
  constructor(
    readonly request: DelayRequest,
    override readonly cause?: RunFailedError,
  ) {
    super(`The run is delayed: ${request.reason}.`);
  }
}
