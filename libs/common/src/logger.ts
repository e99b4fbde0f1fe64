import { pino, type DestinationStream } from 'pino';
import { StartError } from './start.error.js';

const LOG_LEVELS = [...Object.keys(pino.levels.values), 'silent'];

const level = process.env.STEERQ_LOG_LEVEL?.trim().toLowerCase() || 'info';
if (!LOG_LEVELS.includes(level)) throw new StartError(`STEERQ_LOG_LEVEL must be one of: ${LOG_LEVELS.join(', ')}.`);

// In a worker thread, `process.stderr` has no descriptor.
const standardError = pino.destination(process.stderr.fd ?? 2);
const redirections: DestinationStream[] = [];

/** Sends this thread's JSON lines to `destination` in place of standard error, until the result is disposed of. */
export function redirectLogs(destination: DestinationStream): Disposable {
  redirections.push(destination);
  return { [Symbol.dispose]: () => void redirections.splice(redirections.indexOf(destination), 1) };
}

/** JSON lines on standard error. Log ids and causes, never a message's text or a secret. */
export const logger = pino(
  {
    level,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (name) => ({ level: name }) },
    // An error's other fields can hold a whole Redis command, with its text or password.
    serializers: { err: ({ name, message, stack }: Error) => ({ name, message, stack }) },
  },
  { write: (line) => (redirections.at(-1) ?? standardError).write(line) },
);
