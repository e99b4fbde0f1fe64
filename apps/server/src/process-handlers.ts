// Process-wide handlers. Only an entry point installs them, because a host application owns its process.
import { channel } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { logger } from '#libs/common/logger';
import { warnThrottled } from '#libs/common/throttled-log';
import { getUserCodeScope, USER_EXIT_CHANNEL } from '#libs/common/user-code';

export function installProcessHandlers(): void {
  process.on('uncaughtException', handleUncaughtError).on('unhandledRejection', handleUncaughtError);
  process.on('exit', reportUserExit);
}

function reportUserExit(exitCode: number): void {
  const scope = getUserCodeScope();
  if (!scope) return;
  logger.fatal({ ...scope, exitCode }, 'A tool or loop called process.exit');
  channel(USER_EXIT_CHANNEL).publish(scope);
}

/** An error in steerq's own code leaves its state unknown, so the process exits and others resume its runs. */
function handleUncaughtError(thrown: unknown): void {
  const err = thrown instanceof Error ? thrown : new Error(inspect(thrown));
  const scope = getUserCodeScope();
  if (scope) return warnThrottled({ ...scope, err }, 'A tool or loop left an error unhandled', JSON.stringify(scope));
  logger.fatal({ err }, 'The process is exiting on an unhandled error');
  process.exit(1);
}
