// The instructions that a tools module computes for each run.
import { ResponseTimeout } from '#libs/common';
import { logger } from '#libs/common/logger';
import { runInScope } from '#libs/common/user-code';
import { MAX_TEXT_CHARS, RETRY_HINT } from '#libs/session';
import { raceWithAbort } from './race-with-abort.js';
import { RunFailedError } from './runtime.js';
import type { Instructions, RunContext } from './tools/tool.js';
import type { UserModule } from './tools/user-tools.js';

/** Rejects with a `RunFailedError`, or with the reason of `run.signal`. */
export type ComputeInstructions = (run: RunContext) => Promise<string>;

/** The configured part comes first, so that it stays a prefix which providers can cache across runs. */
export const joinInstructions = (...parts: (string | undefined)[]): string | undefined =>
  parts.filter(Boolean).join('\n\n') || undefined;

/** Returns undefined if no module exports `instructions`. */
export function combineInstructions(
  modules: readonly UserModule[],
  timeoutMs: number,
): ComputeInstructions | undefined {
  const hooks = modules.flatMap(({ instructions }) => instructions ?? []);
  if (hooks.length === 0) return undefined;
  return async (run) => {
    const controller = new AbortController();
    const signal = AbortSignal.any([run.signal, controller.signal]);
    using _timeout = new ResponseTimeout(timeoutMs, () =>
      controller.abort(new DOMException(`It took longer than ${timeoutMs} ms (tools.timeoutMs).`, 'TimeoutError')),
    );
    try {
      const parts = Promise.all(hooks.map((hook) => callHook(hook, { ...run, signal })));
      return joinInstructions(...(await raceWithAbort(parts, signal))) ?? '';
    } catch (error) {
      run.signal.throwIfAborted();
      logger.error({ session: run.sessionKey, err: error }, 'instructions(run) failed');
      throw new RunFailedError(
        `The agent's instructions could not be computed. The worker's log has the cause. ${RETRY_HINT}.`,
      );
    }
  };
}

async function callHook(hook: Instructions, run: RunContext): Promise<string> {
  const text: unknown = (await runInScope({ session: run.sessionKey, hook: 'instructions' }, () => hook(run))) ?? '';
  if (typeof text !== 'string') throw new TypeError(`It returned a value of type ${typeof text}, not a string.`);
  if (text.length > MAX_TEXT_CHARS)
    throw new RangeError(`It returned ${text.length} characters; the limit is ${MAX_TEXT_CHARS}.`);
  return text.toWellFormed();
}
