// Codex's message can quote the provider's response, including an API key, so it is matched but never quoted.
import { ADVICE } from '../../models/failure-advice.js';
import { createStatusError } from '../../models/http-errors.js';
import { ContextOverflowError, RejectedHistoryError, RetryableModelError } from '../../models/model.js';
import { sanitizeField } from '../../models/provider-error.js';
import { RunFailedError } from '../../runtime.js';
import type { TurnError } from './generated.js';

/** Codex gives the reset time of a plan's usage limit only as local prose. */
const USAGE_LIMIT_RETRY_MS = 60_000;
const STATUS_BY_CODE: Record<string, number> = { internalServerError: 500, unauthorized: 401, modelNotFound: 404 };
const OUTAGE_CODES = new Set([
  'serverOverloaded',
  'flexUnavailable',
  'policyCapacityUnavailable',
  'httpConnectionFailed',
  'responseStreamConnectionFailed',
  'responseStreamDisconnected',
  'responseTooManyFailedAttempts',
]);
const POLICY_CODES = new Set(['cyberPolicy', 'bioPolicy', 'misalignmentPolicyViolation', 'inferenceHookDenied']);
const BROKEN_STREAM_PATTERN = /^(stream disconnected|connection failed|error while reading|request timed out)/i;

/** Converts a failed turn's error to the class that the native runtime has for the same response. */
export function classifyTurnError({ message, codexErrorInfo }: TurnError): RunFailedError {
  const info = codexErrorInfo ?? 'other';
  const [code, details] = typeof info === 'string' ? [info] : Object.entries(info)[0]!;
  const providerError = { code: sanitizeField(code) };
  const retryAfterMs = parseRetryAfterMs(message);
  const status = (details as { httpStatusCode?: number } | undefined)?.httpStatusCode ?? STATUS_BY_CODE[code];
  if (status && status >= 300)
    return createStatusError(status, message, { 'retry-after-ms': retryAfterMs?.toString() });

  const isUsageLimit = code === 'usageLimitExceeded' && /usage limit/i.test(message);
  if (code === 'rateLimitExceeded' || isUsageLimit) {
    return new RetryableModelError('The model is limiting the rate of requests.', {
      kind: 'rate-limit',
      retryAfterMs: retryAfterMs ?? (isUsageLimit ? USAGE_LIMIT_RETRY_MS : 0),
      providerError,
    });
  }
  if (code.endsWith('LimitExceeded'))
    return new RunFailedError(
      `The model's account is out of credit. ${ADVICE.askOperator}`,
      'model-auth',
      providerError,
    );
  if (code === 'contextWindowExceeded')
    return new ContextOverflowError(`The conversation is too long for the model. ${ADVICE.startNew}`, providerError);
  if (POLICY_CODES.has(code) || /reason: content_filter/.test(message)) {
    const text = `The model's content filter refused the request. ${ADVICE.rephrase}`;
    return new RejectedHistoryError(text, providerError, 'content-filter');
  }
  if (/Incomplete response returned/.test(message))
    return new RunFailedError(
      `The model's answer was incomplete. ${ADVICE.askForLess}`,
      'model-refused',
      providerError,
    );
  if (OUTAGE_CODES.has(code) || BROKEN_STREAM_PATTERN.test(message))
    return new RetryableModelError('The model is unavailable.', { retryAfterMs, providerError });
  // Codex reports an HTTP 400 as `other`, with the response's body as the message.
  if (code === 'other' || code === 'badRequest') return createStatusError(400, message);
  return new RunFailedError(
    "Codex could not finish its turn. The worker's log has the cause.",
    'internal',
    providerError,
  );
}

/** Codex passes on no header. It renders `Retry-After` as a time, and quotes a stream's error. */
function parseRetryAfterMs(message: string): number | undefined {
  const time = /try again at (\d{4}-\d\d-\d\d) ([\d:]{8}) UTC/i.exec(message);
  if (time) return Math.max(0, Date.parse(`${time[1]}T${time[2]}Z`) - Date.now());
  const duration = /try again in (\d+(?:\.\d+)?) ?(ms|s)/i.exec(message);
  return duration ? Math.ceil(Number(duration[1]) * (duration[2] === 'ms' ? 1 : 1000)) : undefined;
}
