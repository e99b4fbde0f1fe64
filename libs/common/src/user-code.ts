// Tracks whether the code that is executing is a user's (a tool or a loop) or steerq's, across timers and promises.
import { AsyncLocalStorage } from 'node:async_hooks';

/** Identifies user code in the log: a tool call, one call of a loop or of `instructions`, or a module's top level. */
export type UserCodeScope =
  | { session: string; tool: string; callId: string }
  | { session: string; runtime: 'module'; runId: string }
  | { session: string; hook: 'instructions' }
  | { session?: undefined; module: string };

/** The diagnostics channel that gets the scope of user code which is exiting the process. */
export const USER_EXIT_CHANNEL = 'steerq:user-code:exit';

const storage = new AsyncLocalStorage<UserCodeScope | undefined>();

export const getUserCodeScope = (): UserCodeScope | undefined => storage.getStore();

/** Runs `action`, and everything that it schedules, in `scope`. Without one, it runs as steerq's own code. */
export const runInScope = <Result>(scope: UserCodeScope | undefined, action: () => Result): Result =>
  storage.run(scope, action);

/** For steerq code that user code calls. The result rejects in the caller's scope, so the caller must handle it. */
export const callFromUserCode = async <Result>(action: () => Promise<Result>): Promise<Result> =>
  await runInScope(undefined, action);
