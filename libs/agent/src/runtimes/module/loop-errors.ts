// A loop may import another copy of `steerq/runtime`, so its errors are recognised by name.
import { RetryableModelError } from '../../models/model.js';
import { RunFailedError } from '../../runtime.js';
import { LOOP_FAILURE_CODES, type LoopDelay, type LoopFailure } from './public.js';

/** Bounds the search, because `cause` can form a cycle. */
const MAX_CAUSE_DEPTH = 16;

/** Converts the outermost `LoopDelay` or `LoopFailure` among `error` and its causes. */
export function convertLoopError(error: unknown): Error {
  if (!(error instanceof Error)) return new Error('The loop threw something that is not an Error.');
  let cause: unknown = error;
  for (let depth = 0; cause instanceof Error && depth < MAX_CAUSE_DEPTH; depth++, cause = cause.cause) {
    if (cause.name === 'LoopDelay') return convertDelay(cause as LoopDelay);
    if (cause.name === 'LoopFailure') return convertFailure(cause as LoopFailure);
  }
  return error;
}

function convertDelay({ reason, retryAfterMs, cause }: LoopDelay): RetryableModelError {
  const isRateLimit = reason === 'rate-limit';
  const { status, statusCode = status } = (cause ?? {}) as { status?: unknown; statusCode?: unknown };
  return new RetryableModelError(
    isRateLimit ? 'The model is limiting the rate of requests.' : 'The model is unavailable.',
    {
      kind: isRateLimit ? 'rate-limit' : 'outage',
      retryAfterMs: Number.isFinite(retryAfterMs) ? Math.max(0, Math.ceil(retryAfterMs!)) : 0,
      providerError: typeof statusCode === 'number' ? { status: statusCode } : undefined,
    },
  );
}

const convertFailure = ({ message, code }: LoopFailure): RunFailedError =>
  new RunFailedError(message, code && LOOP_FAILURE_CODES.includes(code) ? code : 'model-refused');
