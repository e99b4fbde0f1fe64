import { StartError } from '#libs/common';

const MIN_TOKEN_CHARS = 16;

/** Throws a `StartError` unless `token` can be the operator token. The message never contains it. */
export function assertOperatorToken(token: string): void {
  if (!/^[ -~]+$/.test(token))
    throw new StartError('STEERQ_TOKEN must be printable ASCII, because it is sent in an HTTP header.');
  if (token.length < MIN_TOKEN_CHARS)
    throw new StartError(
      `STEERQ_TOKEN must have at least ${MIN_TOKEN_CHARS} characters, and has ${token.length}. Make one with \`openssl rand -hex 32\`.`,
    );
}
