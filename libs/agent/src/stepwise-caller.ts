import type { Usage } from '#libs/session';
import type { ModelPermit } from './admission.js';
import { ModelCaller, type CallTarget, type RetryPolicy } from './model-caller.js';
import { RetryableModelError } from './models/model.js';
import type { Run } from './run.js';
import { DEFAULT_OUTPUT_TOKENS, estimateHistoryTokens } from './runtimes/native/tokens.js';

/** How a loop that sends its own model requests stays within the breaker and the limits. It starts with a permit. */
export interface LoopPermits {
  reportResponse(usage?: Usage): void;
  /** Call after a response, before work that needs no model. */
  releasePermit(): void;
  /** Call between turns, before the next request. Rejects if the run is to be delayed. */
  acquirePermit(): Promise<void>;
}

type PermittedLoop = (permits: LoopPermits) => Promise<void>;

/**
 * Executes a loop that sends its own model requests. Each span from a permit to its release is one call of
 * `ModelCaller`. After a transient error the loop is started again, so it must continue from the log.
 */
export async function executeWithPermits(
  run: Run,
  target: CallTarget,
  policy: RetryPolicy,
  loop: PermittedLoop,
): Promise<void> {
  const caller = new ModelCaller(run, [target], policy);
  const execution = new LoopExecution(loop);
  do {
    try {
      await caller.callModel(async () => {
        const history = target.endpoint.limits.tokensPerMinute ? await run.history.getEntries() : [];
        return {
          estimateTokens: () => estimateHistoryTokens(history) + DEFAULT_OUTPUT_TOKENS,
          sendRequest: (_target, permit) => execution.continueWithPermit(permit),
        };
      });
    } catch (error) {
      await execution.denyPermit(error);
      throw error;
    }
  } while (await execution.waitForPermitRequest());
}

/** Suspends a loop while it waits for a permit. */
class LoopExecution implements LoopPermits {
  /** Absent before the loop starts, and once its failure has been passed on. */
  private completion?: Promise<void>;
  private permit?: ModelPermit;
  private released = Promise.withResolvers<void>();
  private requested = Promise.withResolvers<void>();
  private pendingGrant?: PromiseWithResolvers<void>;

  constructor(private readonly loop: PermittedLoop) {}

  reportResponse(usage?: Usage): void {
    this.permit?.reportSuccess(usage);
  }

  releasePermit(): void {
    this.permit = undefined;
    this.released.resolve();
  }

  async acquirePermit(): Promise<void> {
    if (this.permit) return;
    this.requested.resolve();
    await (this.pendingGrant ??= Promise.withResolvers()).promise;
  }

  /** Starts or resumes the loop, and settles when it releases `permit` or ends. */
  async continueWithPermit(permit: ModelPermit): Promise<void> {
    this.permit = permit;
    this.released = Promise.withResolvers();
    this.requested = Promise.withResolvers();
    this.pendingGrant?.resolve();
    this.pendingGrant = undefined;
    try {
      await Promise.race([this.released.promise, (this.completion ??= this.loop(this))]);
    } catch (error) {
      this.completion = undefined;
      throw error;
    }
  }

  /** Resolves to false if the loop has ended. A transient error needs a permit too, through which it is reported. */
  async waitForPermitRequest(): Promise<boolean> {
    try {
      return await Promise.race([this.completion!.then(() => false), this.requested.promise.then(() => true)]);
    } catch (error) {
      if (error instanceof RetryableModelError) return true;
      throw error;
    }
  }

  /** Resolves once the loop has ended, so that it records nothing after the run's delay. */
  async denyPermit(reason: unknown): Promise<void> {
    this.pendingGrant?.reject(reason);
    await this.completion?.catch(() => {});
  }
}
