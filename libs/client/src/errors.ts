import { parseRetryAfter } from '#libs/common/backoff';

export class SteerqError extends Error {
  /** The id of a message that could not be sent. Sending it again with this id cannot store it twice. */
  messageId?: string;
}

/** An RFC 9457 problem document. */
export interface Problem {
  type?: string;
  title?: string;
  detail?: string;
  /** What a program should branch on, such as `queue-full`. */
  code?: string;
  [extension: string]: unknown;
}

/** The server responded with an error status. */
export class ProblemError extends SteerqError {
  override readonly name = 'ProblemError';
  readonly status: number;
  readonly retryAfterMs: number | undefined;

  constructor(
    response: Response,
    readonly problem: Problem,
  ) {
    super(problem.detail ?? problem.title ?? `HTTP ${response.status} ${response.statusText}`.trim());
    this.status = response.status;
    this.retryAfterMs = parseRetryAfter(response.headers.get('retry-after'));
  }
}

/** No complete response arrived, so the request may or may not have taken effect. */
export class UnreachableError extends SteerqError {
  override readonly name = 'UnreachableError';

  constructor(url: string, cause: unknown) {
    super(`Cannot reach steerq at ${url}: ${describeRootCause(cause)}`, { cause });
  }
}

/** Node's fetch says only "fetch failed", and keeps the reason in `cause`. */
function describeRootCause(error: unknown): string {
  const { cause, message, code } = error as { cause?: unknown; message?: string; code?: string };
  return cause ? describeRootCause(cause) : message || code || String(error);
}
