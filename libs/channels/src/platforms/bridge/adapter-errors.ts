import { StorageUnavailableError } from '#libs/redis';
import { DeliveryError } from '../../errors.js';
import { createStatusError } from '../request-errors.js';

/** Matched by shape, because each adapter may have its own copy of the error classes. */
interface AdapterError {
  message?: unknown;
  code?: unknown;
  status?: unknown;
  /** The platform's own number for the error. */
  errorCode?: unknown;
  /** In seconds. */
  retryAfter?: number;
  retryAfterMs?: number;
  originalError?: { response?: { status?: number } };
}

const STATUSES_BY_CODE = new Map<unknown, number>([
  ['VALIDATION_ERROR', 400],
  ['NOT_IMPLEMENTED', 400],
  ['AUTH_FAILED', 401],
  ['PERMISSION_DENIED', 403],
  ['NOT_FOUND', 404],
  ['RATE_LIMITED', 429],
]);

/** Keeps only codes. The message can quote a secret, and steerq does not know an adapter's secrets. */
export function translateAdapterError(error: unknown): DeliveryError | undefined {
  if (error instanceof StorageUnavailableError) return new DeliveryError(error.message);
  const { message, code, status, errorCode, retryAfter, retryAfterMs, originalError } = (error ?? {}) as AdapterError;
  const httpStatus = typeof status === 'number' ? status : originalError?.response?.status;
  // The code comes first: Meta reports a rate limit or an expired token with HTTP 400.
  const effectiveStatus = STATUSES_BY_CODE.get(code) ?? httpStatus;
  if (effectiveStatus === undefined) {
    const isUnsupported = typeof message === 'string' && /does not support|not supported/i.test(message);
    return isUnsupported ? createStatusError(400, 'The adapter does not support the request.') : undefined;
  }
  const details = [
    STATUSES_BY_CODE.has(code) && String(code),
    httpStatus && `HTTP ${httpStatus}`,
    typeof errorCode === 'number' && `code ${errorCode}`,
  ];
  return createStatusError(
    effectiveStatus,
    `The adapter reported ${details.filter(Boolean).join(', ')}.`,
    retryAfterMs ?? (retryAfter && retryAfter * 1000),
  );
}
