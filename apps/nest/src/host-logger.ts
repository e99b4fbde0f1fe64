import { Logger } from '@nestjs/common';
import { redirectLogs } from '#libs/common/logger';

const METHOD_BY_LEVEL = {
  trace: 'verbose',
  debug: 'debug',
  info: 'log',
  warn: 'warn',
  error: 'error',
  fatal: 'fatal',
} as const;
const BOOTSTRAP_CONTEXTS = ['NestFactory', 'InstanceLoader', 'RoutesResolver', 'RouterExplorer', 'NestApplication'];

interface LogLine {
  level: keyof typeof METHOD_BY_LEVEL;
  time: string;
  pid: number;
  hostname: string;
  msg: string;
  err?: { stack?: string };
}

const hostLogger = new Logger('steerq');
const sharedMute = { holderCount: 0, restoreLogger: (): void => {} };

/** Sends steerq's log lines to the host's Nest logger, until the result is disposed of. */
export const forwardLogsToHost = (): Disposable => redirectLogs({ write: writeHostLog });

function writeHostLog(line: string): void {
  const { level, time: _time, pid: _pid, hostname: _hostname, msg: message, ...fields } = JSON.parse(line) as LogLine;
  // Only `error` takes a stack as a parameter.
  const stack = level === 'error' ? fields.err?.stack : undefined;
  if (stack) delete fields.err!.stack;
  // As JSON, a line break in a session key or an error cannot start a log line of its own.
  const text = Object.keys(fields).length > 0 ? `${message} ${JSON.stringify(fields)}` : message;
  hostLogger[METHOD_BY_LEVEL[level]](text, ...(stack ? [stack] : []));
}

/**
 * Nest's logger is static, so steerq's own application would list its modules and routes as if they were the host's.
 * This drops those lines until the result is disposed of.
 */
export function muteBootstrapLogs(): Disposable {
  if (sharedMute.holderCount++ === 0) {
    const { log } = Logger.prototype as { log: (this: Logger, ...args: unknown[]) => void };
    sharedMute.restoreLogger = () => void (Logger.prototype.log = log);
    Logger.prototype.log = function (this: Logger, ...args: unknown[]): void {
      if (!BOOTSTRAP_CONTEXTS.includes(this.context ?? '')) log.apply(this, args);
    };
  }
  return {
    [Symbol.dispose]: () => {
      if (--sharedMute.holderCount === 0) sharedMute.restoreLogger();
    },
  };
}
