import { logger } from '#libs/common/logger';
import type { AssistantMessage, FailureCode } from '#libs/session';
import { ContextOverflowError } from '../../models/model.js';
import { getRepairEffects } from '../../repairs/repair-effects.js';
import { RepairSearch, type RejectingModel } from '../../repairs/repair-search.js';
import { createOverflowError, type RequestOutcomes } from '../../repairs/request-outcomes.js';
import { findUnderreportedSize } from '../../repairs/truncation.js';
import type { Run } from '../../run.js';
import { RunFailedError } from '../../runtime.js';
import type { Compactor } from './compactor.js';
import type { NativeModel } from './native-model.js';
import type { ModelResponse, RequestSender } from './request-sender.js';
import { estimatePromptTokens } from './tokens.js';

/** After one of these, no model is merely unavailable, so waiting cannot help. */
const REFUSAL_CODES: FailureCode[] = ['model-refused', 'content-filter', 'model-auth'];

/** Requests a run's assistant messages, recovering from context overflows, truncation and rejected histories. */
export class MessageRequester {
  constructor(
    private readonly run: Run,
    private readonly models: readonly NativeModel[],
    private readonly sender: RequestSender,
    private readonly compactor: Compactor,
    private readonly outcomes: RequestOutcomes,
  ) {}

  async requestNextMessage(): Promise<AssistantMessage> {
    const message = await this.requestWithinWindow().catch((error: unknown) => this.removeRefusedContent(error));
    this.outcomes.clearOutcomes();
    return message;
  }

  private async requestWithinWindow(): Promise<AssistantMessage> {
    const { compactor } = this;
    while (true) {
      let response: ModelResponse;
      try {
        response = await this.sender.sendHistory();
      } catch (error) {
        if (error instanceof ContextOverflowError && (await compactor.compactAfterOverflow())) continue;
        throw error;
      }
      if (!(await this.detectTruncation(response))) return response.message;

      const { usage, ...message } = response.message;
      this.run.steps.recordUsage(usage!, message.model);
      this.outcomes.addError(response.request, createOverflowError());
      if (!(await compactor.compactAfterOverflow())) return message;
    }
  }

  /** Stores the model's real context window. Resolves to whether the prompt exceeded it, and a compaction can help. */
  private async detectTruncation({ model, prompt, message }: ModelResponse): Promise<boolean> {
    const { history, sessionKey } = this.run;
    const sentTokens = findUnderreportedSize(prompt, message.usage);
    if (!sentTokens) return false;

    const storedWindowTokens = history.modelProfiles?.[model.profileKey]?.windowTokens;
    const windowTokens = storedWindowTokens ?? (await model.findTruncatingWindow(sentTokens));
    this.run.signal.throwIfAborted();
    if (!windowTokens || sentTokens <= windowTokens) return false;
    if (!storedWindowTokens) {
      logger.warn({ session: sessionKey, model: model.endpoint.name, windowTokens }, 'The model truncates prompts');
      await history.saveRepair({ model: model.profileKey, windowTokens });
    }
    return estimatePromptTokens({ ...prompt, history: [] }) < windowTokens;
  }

  /** Rethrows `error` unless a repair makes one of the models accept the history. */
  private async removeRefusedContent(error: unknown): Promise<AssistantMessage> {
    const { run, sender } = this;
    if (!(error instanceof RunFailedError) || !REFUSAL_CODES.includes(error.code) || run.signal.aborted) throw error;
    const history = await run.history.getEntries();
    for (const model of this.models) {
      const request = sender.createRequest(model, history);
      const rejection = this.outcomes.findRejection(request);
      if (!rejection) continue;

      const rejectingModel: RejectingModel = {
        modelId: model.modelId,
        shape: request.shape,
        cause: rejection.rejectionCause,
        sendTrial: (entries, shape) => sender.sendTrial(model, entries, shape),
        sendEmptyTrial: (entry) => sender.sendTrial(model, [entry], undefined, true),
      };
      const result = await new RepairSearch(history, rejectingModel, this.compactor).findRepair();
      if (!result) continue;

      const { unansweredIds } = run.history;
      const effects = getRepairEffects(history, result.repair, unansweredIds);
      const { message: cause, providerError } = rejection;
      logger.warn({ session: run.sessionKey, cause, providerError }, 'A rejected history is repaired');
      await run.history.saveRepair({ model: model.profileKey, ...result.repair, ...effects });
      // The repair has failed the run.
      if (effects.refusedMessageIds?.length === unansweredIds.length) throw rejection;
      return result.message;
    }
    throw error;
  }
}
