import { SteerqError } from './errors.js';
import type { TokenFunction } from './types.js';

/** A client's token. One that a function returned is kept until the server rejects it. */
export class TokenSource {
  /** Undefined while it must be renewed, and empty if the client has none. */
  token?: string;
  private readonly createToken?: TokenFunction;
  private renewal?: Promise<string>;

  constructor(token?: string | TokenFunction) {
    if (typeof token === 'function') this.createToken = token;
    else this.token = normalizeToken(token);
  }

  /** Concurrent requests share one call of the function. It is abandoned when `signal` aborts. */
  renewToken(signal: AbortSignal): Promise<string> {
    const { createToken } = this;
    const renewal = (this.renewal ??= (async () => (this.token = normalizeToken(await createToken!())))());
    return new Promise<string>((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener('abort', () => reject(signal.reason));
      renewal.then(resolve, reject);
    }).finally(() => {
      if (this.renewal === renewal) this.renewal = undefined;
    });
  }

  /** Returns whether another token can be had. */
  discardToken(rejectedToken: string): boolean {
    if (!this.createToken) return false;
    if (this.token === rejectedToken) this.token = undefined;
    return true;
  }
}

function normalizeToken(value: unknown): string {
  const token = value ?? '';
  // fetch would reject it too, but with an error message that contains the token.
  if (typeof token !== 'string' || /[^ -~]/.test(token.trim()))
    throw new SteerqError('The token must be a string of printable ASCII.');
  return token.trim();
}
