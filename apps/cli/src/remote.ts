import {
  Client,
  ProblemError,
  SteerqError,
  UnreachableError,
  type ClientOptions,
  type Session,
  type SessionInfo,
} from '#libs/client';
import { readEnvironmentVariable, getCommandName } from '#libs/common';
import { quoteText, sanitizeText } from './sanitize.js';

export interface RemoteFlags {
  url: string;
  json?: boolean;
}

/** By default it does not retry: a wrong `url` must be reported immediately. */
export const createClient = (url: string, options: Partial<ClientOptions> = { retryForMs: 0 }): Client =>
  new Client({ url, token: readEnvironmentVariable('STEERQ_TOKEN'), ...options });

/** Throws if the session does not exist, so that a mistyped key is not shown as an empty session. */
export async function getSessionInfo(session: Session): Promise<SessionInfo> {
  const info = await session.info();
  if (info) return info;
  throw new SteerqError(`There is no session ${quoteText(session.key)}. \`steerq sessions\` lists those there are.`);
}

/** Runs a `command` that calls the HTTP API. On a `SteerqError`, prints its message and sets exit code 1. */
export async function runRemoteCommand(command: () => Promise<void>): Promise<void> {
  // EPIPE, as in `steerq chat | head`.
  process.stdout.on('error', () => process.exit(1));
  try {
    await command();
  } catch (error) {
    if (!(error instanceof SteerqError)) throw error;
    console.error([`steerq: ${sanitizeText(error.message)}`, getErrorHint(error)].filter(Boolean).join('\n'));
    process.exitCode = 1;
  }
}

export function getErrorHint(error: SteerqError): string | undefined {
  if (error instanceof UnreachableError)
    return `Start it with \`${getCommandName()} serve\`, or name another with --url.`;
  if (error instanceof ProblemError && error.status === 401) return "Set STEERQ_TOKEN to the service's token.";
  return undefined;
}
