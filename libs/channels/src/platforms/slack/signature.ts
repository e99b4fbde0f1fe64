import { createHmac } from 'node:crypto';
import { UpdateAuthenticationError } from '../../errors.js';
import type { PostedUpdate } from '../platform.js';
import { isSameSecret, parseUpdate } from '../platform.utils.js';
import type { SlackPayload } from './events.js';

const MAX_AGE_SECONDS = 300;

/** Throws `UpdateAuthenticationError` unless Slack signed the request within `MAX_AGE_SECONDS`. */
export function parseSignedPayload({ headers, body }: PostedUpdate, signingSecret: string): SlackPayload {
  const timestamp = String(headers['x-slack-request-timestamp']);
  const digest = createHmac('sha256', signingSecret).update(`v0:${timestamp}:`).update(body).digest('hex');
  if (!isSameSecret(headers['x-slack-signature'], `v0=${digest}`)) {
    throw new UpdateAuthenticationError("The signature is not this app's.");
  }
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_AGE_SECONDS)) {
    throw new UpdateAuthenticationError('The signature is more than five minutes from now.');
  }
  // Events are JSON, and a button press is a form with a JSON field.
  const isForm = headers['content-type']?.startsWith('application/x-www-form-urlencoded');
  return parseUpdate(
    isForm ? (new URLSearchParams(body.toString()).get('payload') ?? '{}') : body.toString(),
  ) as SlackPayload;
}
