// These messages reach the chat. A provider's error body can contain an API key, so it is matched but never quoted.
import { ProxyError } from '#libs/common';
import { RunFailedError, type ProviderErrorFields } from '../runtime.js';
import {
  CONTEXT_OVERFLOW_PATTERN,
  INVALID_KEY_PATTERN,
  MALFORMED_OUTPUT_PATTERN,
  NO_CREDIT_PATTERN,
  REQUEST_TOO_LARGE_PATTERN,
  UNSUPPORTED_FILE_PATTERN,
  findRejectionCause,
  inferStatus,
  isParameterRejection,
} from './error-wordings.js';
import { ADVICE } from './failure-advice.js';
import { ContextOverflowError, RejectedHistoryError, RetryableModelError, type TransientErrorKind } from './model.js';
import { parseErrorBody } from './provider-error.js';
import { getRetryAfterMs, type ResponseHeaders } from './rate-limit-headers.js';

export const MAX_ERROR_BODY_CHARS = 16_384;

const IDLE_TIMEOUT_CODES = ['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT'];

export function createStatusError(status: number, body: string, headers: ResponseHeaders = {}): RunFailedError {
  const parsedBody = parseErrorBody(body);
  const { text } = parsedBody;
  const providerError: ProviderErrorFields = { status, ...parsedBody.fields };
  const cause = findRejectionCause(text);

  const formatMessage = (summary: string, advice = ''): string => `${summary} (HTTP ${status}). ${advice}`.trimEnd();
  const createRetryableError = (summary: string, kind: TransientErrorKind): RunFailedError =>
    new RetryableModelError(formatMessage(summary), {
      kind,
      retryAfterMs: getRetryAfterMs(status, headers, text),
      providerError,
    });
  const createConfigError = (summary: string, code: 'model-auth' | 'model-refused'): RunFailedError =>
    new RunFailedError(formatMessage(summary, ADVICE.askOperator), code, providerError);
  const createOverflowError = (): RunFailedError =>
    new ContextOverflowError(
      formatMessage('The conversation is too long for the model', ADVICE.startNew),
      providerError,
    );
  const createRejectionError = (): RunFailedError => {
    const message =
      cause === 'content-filter'
        ? formatMessage("The model's content filter refused the request", ADVICE.rephrase)
        : formatMessage('The model refused the request', ADVICE.retryOrStartNew);
    return new RejectedHistoryError(message, providerError, cause);
  };

  if (status === 402 || NO_CREDIT_PATTERN.test(text))
    return createConfigError("The model's account is out of credit", 'model-auth');
  if (status === 429 && REQUEST_TOO_LARGE_PATTERN.test(text)) return createOverflowError();
  if (status === 429) return createRetryableError('The model is limiting the rate of requests', 'rate-limit');
  // llama.cpp reports a chat template's exception as a 500, and OpenRouter reports moderation as a 403.
  if ((status === 500 && cause === 'message-order') || (status === 403 && cause === 'content-filter'))
    return createRejectionError();
  if (status === 408 || status >= 500)
    return createRetryableError('The model is unavailable', status === 500 ? 'server-error' : 'outage');
  if (status === 401 || status === 403 || INVALID_KEY_PATTERN.test(text))
    return createConfigError('The model refused the API key', 'model-auth');
  if (MALFORMED_OUTPUT_PATTERN.test(text)) return createRetryableError("The model's answer was malformed", 'response');
  if (status === 413 || CONTEXT_OVERFLOW_PATTERN.test(text)) return createOverflowError();
  if (status < 400 || status === 405 || (status === 404 && !UNSUPPORTED_FILE_PATTERN.test(text)))
    return createConfigError('No model has the configured base URL and name', 'model-refused');
  if (!cause && isParameterRejection(parsedBody))
    return createConfigError('The model refused a configured option or tool', 'model-refused');
  return createRejectionError();
}

/** Converts an error that was sent as a stream chunk. It is retryable unless its status or text says otherwise. */
export function createStreamError(body: string, reportedStatus?: number): RunFailedError {
  const { text, fields } = parseErrorBody(body);
  const code = Number(fields.code);
  const status = code >= 400 && code < 600 ? code : (reportedStatus ?? inferStatus(text));
  if (status) return createStatusError(status, body);
  return new RetryableModelError('The model reported an error while it answered.', { providerError: fields });
}

export const createNotEventStreamError = (status: number): RunFailedError =>
  new RunFailedError(
    `The configured base URL did not answer with an event stream. ${ADVICE.askOperator}`,
    'model-refused',
    { status },
  );

export function createConnectionError(error: NodeJS.ErrnoException): RunFailedError {
  if (error instanceof ProxyError) return new RetryableModelError(error.message);
  const { code = 'no error code' } = error;
  return new RetryableModelError(
    IDLE_TIMEOUT_CODES.includes(code) ? 'The model went silent.' : `The connection to the model failed (${code}).`,
    { providerError: { code } },
  );
}
