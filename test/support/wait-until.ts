import { setTimeout as sleep } from 'node:timers/promises';

type Falsy = false | 0 | '' | null | undefined;

export interface WaitOptions {
  timeoutMs?: number;
  /** What is being waited for, for the error. The condition's source by default. */
  description?: string;
}

/** Resolves to the condition's first truthy value. */
export async function waitUntil<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  { timeoutMs = 20_000, description = String(condition) }: WaitOptions = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (let intervalMs = 1; ; intervalMs = Math.min(intervalMs * 2, 25)) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Waited ${timeoutMs} ms for: ${description}`);
    await sleep(intervalMs);
  }
}
