import type { Adapter, Logger } from 'chat';
import { logger } from '#libs/common/logger';

/** Logs only the message. Its arguments can hold a chat's text, or an HTTP client's error with its token. */
export function createAdapterLogger(outlet: string): Logger {
  const logDebug = (message: string): void => logger.debug({ outlet }, message);
  const logWarning = (message: string): void => logger.warn({ outlet }, message);
  const adapterLogger = { debug: logDebug, info: logDebug, warn: logWarning, error: logWarning };
  return { ...adapterLogger, child: () => createAdapterLogger(outlet) };
}

/** Changes the default logger in place, because the adapter's parts share it. A custom logger is kept. */
export function redirectDefaultLogger(adapter: Adapter, replacement: Logger): void {
  const { logger: current } = adapter as { logger?: Logger };
  // Each adapter may have its own copy of the class.
  if (current?.constructor?.name.endsWith('ConsoleLogger')) Object.assign(current, replacement);
}
