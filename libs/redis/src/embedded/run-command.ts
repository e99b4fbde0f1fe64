import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a program without a shell. A failure's message holds what the program wrote to stderr. */
export const runCommand = promisify(execFile);
