import { convertProcessSignalToExitCode } from 'node:util';

/** Under `npm start` one Ctrl-C arrives twice: from the terminal, and forwarded by npm. */
const DUPLICATE_SIGNAL_WINDOW_MS = 500;

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process immediately. */
export function waitForStopSignal(): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  let first: { signal: NodeJS.Signals; receivedAt: number } | undefined;
  const handleSignal = (signal: NodeJS.Signals): void => {
    first ??= { signal, receivedAt: performance.now() };
    if (signal === first.signal && performance.now() - first.receivedAt < DUPLICATE_SIGNAL_WINDOW_MS) resolve();
    else process.exit(convertProcessSignalToExitCode(signal));
  };
  process.on('SIGINT', handleSignal).on('SIGTERM', handleSignal);
  return promise;
}
