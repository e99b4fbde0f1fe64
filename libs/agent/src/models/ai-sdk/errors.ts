import { RunFailedError } from '../../runtime.js';
import { createUnreadableResponseError } from '../response-limits.js';
import { ADVICE } from '../failure-advice.js';
import { createConnectionError, createStreamError } from '../http-errors.js';

/** These errors contain the request and the provider's message, so they must never be logged or displayed. */
interface PackageError {
  name?: string;
  code?: unknown;
  cause?: unknown;
  statusCode?: number;
  responseBody?: string;
  data?: unknown;
}

const INVALID_SETTINGS_ERROR_NAMES = ['AI_InvalidArgumentError', 'AI_UnsupportedFunctionalityError'];

const OVERLOADED_STATUS = 529;

/**
 * Anthropic's stream errors have no HTTP status, but its package infers one from their type. Removing it lets the
 * error's text decide whether to retry. An overload before the first chunk keeps its status.
 */
export function removeInferredStatus(error: unknown): unknown {
  const { statusCode, responseBody, data } = (error ?? {}) as PackageError;
  if (responseBody) return statusCode === OVERLOADED_STATUS ? error : { responseBody };
  return error instanceof Error ? error : (data ?? error);
}

/** Exposes the provider's error object, which a package wraps in `data`, as the response body. */
export function unwrapStreamError(error: unknown): unknown {
  const { statusCode, data } = (error ?? {}) as PackageError;
  return error instanceof Error || !data ? error : { statusCode, responseBody: JSON.stringify(data) };
}

/** Converts the error of a stream chunk: the provider's error object, or a package's wrapper for it. */
export function convertChunkError(error: unknown): RunFailedError {
  const { statusCode, responseBody, data } = error as PackageError;
  if (error instanceof Error && !responseBody) return createUnreadableResponseError();
  // The packages also report 500 when they have no status, so the response body classifies the error.
  return createStreamError(responseBody ?? JSON.stringify(data ?? error), statusCode === 500 ? undefined : statusCode);
}

export function convertThrownError(error: unknown): RunFailedError {
  if (error instanceof RunFailedError) return error;
  const { name = '', code, cause, responseBody } = (error ?? {}) as PackageError;
  if (responseBody) return convertChunkError(error);
  if (INVALID_SETTINGS_ERROR_NAMES.includes(name))
    return new RunFailedError(
      `The model does not take these options, tools or files. ${ADVICE.askOperator}`,
      'model-refused',
      { type: name },
    );
  if (typeof code === 'string') return createConnectionError(error as NodeJS.ErrnoException);
  return cause ? convertThrownError(cause) : createUnreadableResponseError();
}
