/** A request that a platform or an endpoint did not accept. Its message contains no secret. */
export class DeliveryError extends Error {
  /** Whether a retry would fail in the same way. */
  readonly isPermanent: boolean;
  readonly retryAfterMs?: number;

  constructor(message: string, options: { isPermanent?: boolean; retryAfterMs?: number } = {}) {
    super(message);
    this.isPermanent = options.isPermanent ?? false;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** A posted update whose signature or secret token is not valid. Its message is sent to the caller. */
export class UpdateAuthenticationError extends Error {}
