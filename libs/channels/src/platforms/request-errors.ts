import { findProxyError, getInnerError } from '#libs/common';
import { DeliveryError } from '../errors.js';

const RETRYABLE_CLIENT_STATUSES = [401, 408, 409, 429];

export function createStatusError(status: number, message: string, retryAfterMs?: number): DeliveryError {
  const isPermanent = status < 500 && !RETRYABLE_CLIENT_STATUSES.includes(status);
  return new DeliveryError(message, { isPermanent, retryAfterMs });
}

/** The message of a failed request can quote its URL or headers, and so a token. Only its code is safe to keep. */
export function createNetworkError(error: unknown): DeliveryError {
  return new DeliveryError(
    findProxyError(error)?.message ?? `The request got no response (${getRootErrorCode(error)}).`,
  );
}

function getRootErrorCode(error: unknown): string {
  const { name, code } = (error ?? {}) as Record<string, unknown>;
  const innerError = getInnerError(error);
  if (innerError) return getRootErrorCode(innerError);
  return [code, name].find((value) => typeof value === 'string') ?? 'closed';
}
