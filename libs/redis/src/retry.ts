import { sleepUnlessAborted } from '#libs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { isReplyError } from './errors.js';
import { REDIS_RETRY_DELAY_MS } from './timeouts.js';

/** For accepted work, which must outlast even a permanent error: repeats `request` until Redis accepts it. */
export async function retryWhileRefused<Result>(request: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!isReplyError(error)) throw error;
      warnThrottled({ err: error }, 'Redis refused a request; retrying');
    }
    if (!(await sleepUnlessAborted(REDIS_RETRY_DELAY_MS, signal))) throw signal.reason;
  }
}
