import { RETRY_HINT } from '#libs/session';

/** What the sender can do about a permanent error. It follows the first sentence of the error's message. */
export const ADVICE = {
  askOperator: 'Ask the operator to fix this, then send /retry.',
  startNew: 'Send /new to start afresh.',
  retryOrStartNew: `${RETRY_HINT}, or /new to start afresh.`,
  rephrase: 'Rephrase the message and send it again.',
  askForLess: 'Ask for less at a time.',
} as const;
