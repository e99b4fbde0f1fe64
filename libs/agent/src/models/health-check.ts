import { RetryableModelError } from './model.js';

const HEALTH_CHECK_TIMEOUT_MS = 15_000;
/** During an outage, runs share a failed check for this long. */
const FAILED_CHECK_TTL_MS = 1000;

export const HEALTH_CHECK_PROMPT = 'Answer with the one word "ready".';

/** Returns a `CallTarget.checkHealth` whose concurrent callers share one request. */
export function createHealthCheck(sendPrompt: (signal: AbortSignal) => Promise<unknown>): () => Promise<boolean> {
  let sharedCheck: Promise<boolean> | undefined;
  const runCheck = async (): Promise<boolean> => {
    const signal = AbortSignal.timeout(HEALTH_CHECK_TIMEOUT_MS);
    const isHealthy = await sendPrompt(signal).then(
      () => true,
      (error: unknown) => !signal.aborted && !(error instanceof RetryableModelError),
    );
    setTimeout(() => (sharedCheck = undefined), isHealthy ? 0 : FAILED_CHECK_TTL_MS).unref();
    return isHealthy;
  };
  return () => (sharedCheck ??= runCheck());
}
