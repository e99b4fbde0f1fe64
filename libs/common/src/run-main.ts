import { StartError } from './start.error.js';

/** Runs a process's `main` function, prints its error if it rejects, and exits. */
export async function runMain(main: () => Promise<unknown>): Promise<never> {
  try {
    await main();
  } catch (error) {
    console.error(error instanceof StartError ? `steerq: ${error.message}` : error);
    process.exitCode = 1;
  }
  await Promise.all([process.stdout, process.stderr].map(flushStream));
  // A tool module's timer or socket must not keep a finished command alive.
  process.exit();
}

function flushStream(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.write('', resolve));
}
