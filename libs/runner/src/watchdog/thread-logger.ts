import { parentPort } from 'node:worker_threads';
import type { ThreadLogEntry } from './watchdog-protocol.js';

/** Loads the logger on first use, because most watchdog threads never log. */
export function writeLog(level: ThreadLogEntry['level'], fields: object, message: string): void {
  void import('#libs/common/logger').then(({ logger }) => logger[level](fields, message));
  parentPort!.postMessage({ level, fields, message } satisfies ThreadLogEntry);
}
