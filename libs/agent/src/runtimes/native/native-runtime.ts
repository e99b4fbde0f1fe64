import type { ModelEndpoint } from '../../admission.js';
import { ModelCaller, type RetryPolicy } from '../../model-caller.js';
import type { CallModel } from '../../models/model.js';
import { RequestOutcomes } from '../../repairs/request-outcomes.js';
import type { Run } from '../../run.js';
import { RunDelayedError, type Runtime } from '../../runtime.js';
import { Compactor } from './compactor.js';
import { createAttempt } from './create-attempt.js';
import { MessageRequester } from './message-requester.js';
import type { NativeModel } from './native-model.js';
import { RequestSender } from './request-sender.js';

export interface NativeSettings extends RetryPolicy {
  instructions?: string;
  contextTokens?: number;
}

/** The built-in agent loop. */
export class NativeRuntime implements Runtime {
  readonly endpoints: ModelEndpoint[];

  constructor(
    private readonly models: NativeModel[],
    private readonly settings: NativeSettings,
  ) {
    this.endpoints = models.map(({ endpoint }) => endpoint);
  }

  async executeRun(run: Run): Promise<void> {
    const outcomes = new RequestOutcomes(run.history.requestOutcomes);
    try {
      await this.executeLoop(run, outcomes);
    } catch (error) {
      const unsavedOutcomes = error instanceof RunDelayedError && outcomes.getUnsavedOutcomes();
      if (unsavedOutcomes) await run.history.saveRequestOutcomes(unsavedOutcomes);
      throw error;
    }
  }

  private async executeLoop(run: Run, outcomes: RequestOutcomes): Promise<void> {
    const caller = new ModelCaller(run, this.models, this.settings);
    const callModel: CallModel = (buildPrompt) =>
      caller.callModel(async () => createAttempt(await buildPrompt(await run.history.getEntries()), run.signal));
    const compactor = new Compactor(run, callModel, outcomes, this.settings.contextTokens);
    if (run.task?.name === 'compact') return run.finishRun(await compactor.compactOnCommand());
    if (run.task) return run.finishRun(`/${run.task.name} needs the Codex runtime.`);

    const sender = new RequestSender(run, caller, compactor, outcomes, this.settings.instructions);
    const requester = new MessageRequester(run, this.models, sender, compactor, outcomes);
    const { steps } = run;
    let shouldContinue = true;
    while (shouldContinue) {
      const message = await requester.requestNextMessage();
      steps.recordMessage(message);
      await steps.executeToolCalls(message.toolCalls);
      // The model boundary: waiting `steer` messages enter the history here, before the next model call.
      shouldContinue = await steps.completeTurn();
    }
  }

  async close(): Promise<void> {
    for (const { client } of this.models) await client.close?.();
  }
}
