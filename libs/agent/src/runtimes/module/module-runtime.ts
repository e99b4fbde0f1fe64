import { StartError } from '#libs/common';
import { runInScope } from '#libs/common/user-code';
import type { ModelEndpoint } from '../../admission.js';
import type { RetryPolicy } from '../../model-caller.js';
import type { Run } from '../../run.js';
import type { Runtime } from '../../runtime.js';
import { executeWithPermits } from '../../stepwise-caller.js';
import { importUserModule } from '../../tools/load-tools.js';
import { LoopInvocation, type LoopSettings } from './loop-invocation.js';
import type { Loop } from './public.js';

interface ModuleSettings extends LoopSettings {
  endpoint: ModelEndpoint;
  retryPolicy: RetryPolicy;
}

/** A user's own agent loop. */
export class ModuleRuntime implements Runtime {
  readonly endpoints: ModelEndpoint[];

  constructor(
    private readonly loop: Loop,
    private readonly settings: ModuleSettings,
  ) {
    this.endpoints = [settings.endpoint];
  }

  static async loadRuntime(path: string, settings: ModuleSettings): Promise<ModuleRuntime> {
    const { default: loop } = await runInScope({ module: path }, () => importUserModule('runtime.module', path));
    if (typeof loop !== 'function') throw new StartError(`runtime.module ${path} must default-export a function.`);
    return new ModuleRuntime(loop as Loop, settings);
  }

  async executeRun(run: Run): Promise<void> {
    if (run.task) return run.finishRun(`This agent has no /${run.task.name}.`);
    const { loop, settings } = this;
    await executeWithPermits(run, { endpoint: settings.endpoint }, settings.retryPolicy, async (permits) => {
      let shouldContinue = true;
      while (shouldContinue) shouldContinue = await new LoopInvocation(run, permits, settings).executeLoop(loop);
    });
  }

  async close(): Promise<void> {}
}
