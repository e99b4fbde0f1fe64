/** Redis cannot serve the request now. A write may have been stored all the same, so retry it with the same id. */
export class StorageUnavailableError extends Error {}

export const createUnreachableError = (): StorageUnavailableError =>
  new StorageUnavailableError('Redis is unreachable.');

/** Redis gave an error that lasts until an operator corrects it, such as `WRONGTYPE` or `NOPERM`. */
export class PermanentStorageError extends StorageUnavailableError {}

const TRANSIENT_CODE_PATTERN =
  /^(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY|NOREPLICAS|MISCONF|OOM|MOVED|ASK|NOSCRIPT|UNBLOCKED)\b/;
/** These have only the generic code `ERR`. */
const TRANSIENT_MESSAGE_PATTERN = /max number of clients|non local key|cluster is down|Script killed/;

/** Whether Redis itself replied with `error`. */
export const isReplyError = (error: unknown): error is Error => (error as Error | undefined)?.name === 'ReplyError';

export function isPermanentError(error: unknown): boolean {
  if (!isReplyError(error)) return error instanceof PermanentStorageError;
  return !TRANSIENT_CODE_PATTERN.test(error.message) && !TRANSIENT_MESSAGE_PATTERN.test(error.message);
}

export function createRefusalError(error: unknown): StorageUnavailableError {
  if (error instanceof StorageUnavailableError) return error;
  const message = `Redis refused the request: ${(error as Error).message}`;
  return isPermanentError(error) ? new PermanentStorageError(message) : new StorageUnavailableError(message);
}

export function throwRequestRefused(error: unknown): never {
  throw createRefusalError(error);
}

/** A cluster client's own error says only that every node failed. */
export const getRootCause = (error: unknown): Error =>
  (error as { lastNodeError?: Error }).lastNodeError ?? (error as Error);
