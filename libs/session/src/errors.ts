export type RejectionCode =
  | 'invalid'
  | 'forbidden'
  | 'not-found'
  | 'conflict'
  | 'too-large'
  | 'queue-full'
  | 'rate-limited'
  | 'cursor-expired'
  | 'cursor-lost';

/** A rejected command, which changed nothing. Its message is shown to the caller. */
export class CommandRejectedError extends Error {
  constructor(
    readonly code: RejectionCode,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export const createSessionNotFoundError = (key: string): CommandRejectedError =>
  new CommandRejectedError('not-found', `There is no session ${JSON.stringify(key)}.`);

/** The writer is stale: the run is aborting, has ended or has another owner, or the delivery has progressed. */
export class FencedError extends Error {}
