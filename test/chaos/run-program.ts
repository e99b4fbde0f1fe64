import { fileURLToPath } from 'node:url';
import { TestProcess, waitUntil } from '../support/index.ts';

const MAIN = fileURLToPath(new URL('main.ts', import.meta.url));
export const TIMEOUT_MS = 240_000;

export async function runChaosProgram(args: string) {
  const program = new TestProcess(process.execPath, [MAIN, ...args.split(' ')]);
  const { code } = await waitUntil(() => program.exit, { timeoutMs: TIMEOUT_MS });
  return { code, output: program.output };
}
