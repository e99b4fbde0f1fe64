import { logger } from '#libs/common/logger';
import { ArchiveUnavailableError } from '#libs/event-store';

/** The cause may name paths or buckets, so only the log gets it. */
export function throwArchiveUnavailable(cause: unknown, session?: string): never {
  logger.error({ session, cause: (cause as Error).message }, 'An archive operation failed');
  throw new ArchiveUnavailableError("The session's archive cannot be used now. The server's log has the cause.");
}
