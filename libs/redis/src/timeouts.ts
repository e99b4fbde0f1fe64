/** Leaves time to respond to a caller within two seconds. */
export const REDIS_REQUEST_TIMEOUT_MS = 1700;
/** Added where Redis syncs once a second: a write waits for the sync in progress, and then for the next. */
export const DEFERRED_SYNC_TIMEOUT_MS = 2500;
/** The delay before a failed Redis operation is retried. */
export const REDIS_RETRY_DELAY_MS = 250;
/** The delay before background work is retried after a permanent error. */
export const PERMANENT_ERROR_DELAY_MS = 5000;
export const REDIS_START_TIMEOUT_MS = 5000;
/** The time that a shutdown phase has for its last writes, which never complete while Redis is unavailable. */
export const SHUTDOWN_WRITE_TIMEOUT_MS = 3000;
