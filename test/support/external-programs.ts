// Jest helpers for the specs that need a program from install-programs.ts.
import { INSTALL_TIMEOUT_MS } from '#libs/redis/embedded';
import { conda, isOnPath } from './install-programs.ts';

export { installFromCondaForge, installSystemRedis } from './install-programs.ts';

/** Skipped on a machine that cannot fetch their programs, except in CI, where they fail. */
export const describeWithConda = conda || process.env.CI ? describe : describe.skip;
export const describeWithApt = isOnPath('apt-get') || process.env.CI ? describe : describe.skip;

/** Call it in a `describe`. What it returns has its path by the time the tests run. */
export function useProgram(fetch: () => Promise<string>): { path: string } {
  const program = { path: '' };
  beforeAll(async () => void (program.path = await fetch()), INSTALL_TIMEOUT_MS);
  return program;
}
