import {
  getEntryAttachments,
  applyHistoryEdits,
  type AssistantMessage,
  type HistoryEntry,
  type MessageShape,
} from '#libs/session';
import { joinInstructions } from '../../instructions.js';
import type { Attempt, KnownFailure, ModelCaller } from '../../model-caller.js';
import { createIncrementalReducer } from '../../models/incremental-reducer.js';
import { ContextOverflowError, RejectedHistoryError, type Prompt } from '../../models/model.js';
import { listHarmlessRepairs, type HarmlessRepair } from '../../repairs/harmless-repairs.js';
import { applyShape } from '../../repairs/message-shape.js';
import type { PassedTrial } from '../../repairs/repair-search.js';
import { RequestOutcomes, type RequestContent } from '../../repairs/request-outcomes.js';
import type { Run } from '../../run.js';
import type { Compactor } from './compactor.js';
import { createAttempt } from './create-attempt.js';
import type { NativeModel } from './native-model.js';
import { HistoryWithFiles } from './history-with-files.js';

type History = readonly HistoryEntry[];

export interface ModelResponse {
  message: AssistantMessage;
  model: NativeModel;
  request: RequestContent;
  prompt: Prompt;
}

type ResponseAttempt = Attempt<NativeModel, ModelResponse & { repair?: HarmlessRepair }>;

/** Sends a run's history in the shape that each model accepts, and never repeats a rejected request. */
export class RequestSender {
  private historyWithFiles?: HistoryWithFiles;

  constructor(
    private readonly run: Run,
    private readonly caller: ModelCaller<NativeModel>,
    private readonly compactor: Compactor,
    private readonly outcomes: RequestOutcomes,
    private readonly instructions?: string,
  ) {}

  /** Each model gets the harmless repairs before the next model is called. The one that passes is stored. */
  async sendHistory(): Promise<ModelResponse> {
    const { run } = this;
    const { repair, ...response } = await this.caller.callModel(async (model) => {
      const history = await this.compactor.compactIfNeeded(await run.history.getEntries(), model.profileKey);
      return this.prepareAttempt(model, history);
    });
    if (repair) await run.history.saveRepair({ model: response.model.profileKey, ...repair });
    return response;
  }

  /** Resolves to undefined if the model rejects `history`. A trial that passed before a delay is not sent again. */
  async sendTrial(
    model: NativeModel,
    history: History,
    shape?: MessageShape,
    isEmpty = false,
  ): Promise<PassedTrial | undefined> {
    const request = { profileKey: model.profileKey, history, shape };
    const requestMessage = (): Promise<AssistantMessage | undefined> =>
      this.requestTrialMessage(model, request, isEmpty);
    // Responses are not saved, because all but one are discarded.
    if (this.outcomes.findAcceptance(request) !== undefined) return { getMessage: requestMessage };

    const message = await requestMessage();
    if (!message) return undefined;
    this.outcomes.addAcceptance(request);
    return { getMessage: async () => message };
  }

  /** The request that `model` gets before any further repair. */
  createRequest({ profileKey }: NativeModel, history: History): RequestContent {
    return { profileKey, history, shape: this.run.history.modelProfiles?.[profileKey]?.shape };
  }

  /** The response may be discarded, so it is not streamed. */
  private async requestTrialMessage(
    model: NativeModel,
    request: RequestContent,
    isEmpty: boolean,
  ): Promise<AssistantMessage | undefined> {
    const { run } = this;
    try {
      const response = await this.caller.callOneModel(model, async () => {
        const knownError = this.outcomes.findError(request);
        if (knownError) return { knownError };
        await run.history.getEntries();
        return { ...(await this.createHistoryAttempt(request, () => {})), isEmpty };
      });
      const { usage, ...message } = response.message;
      if (usage) run.steps.recordUsage(usage, message.model);
      return message;
    } catch (error) {
      if (error instanceof RejectedHistoryError || error instanceof ContextOverflowError) return undefined;
      throw error;
    }
  }

  private async prepareAttempt(model: NativeModel, history: History): Promise<ResponseAttempt | KnownFailure> {
    const { outcomes, run } = this;
    const request = this.createRequest(model, history);
    const knownError = outcomes.findError(request);
    const rejection = knownError instanceof RejectedHistoryError ? knownError : undefined;
    const createRepairedRequest = (repair: HarmlessRepair): RequestContent => ({
      ...request,
      history: applyHistoryEdits(history, repair),
      shape: repair.shape,
    });
    const findRepair = (knownOutcomes: RequestOutcomes): HarmlessRepair | undefined =>
      listHarmlessRepairs(model.modelId, request.shape, rejection?.rejectionCause).find(
        (repair) => !knownOutcomes.findRejection(createRepairedRequest(repair)),
      );
    if (!knownError) {
      const isRepairable = (): boolean => {
        const assumedRejections = new RequestOutcomes();
        assumedRejections.addError(request, new RejectedHistoryError(''));
        return findRepair(assumedRejections) !== undefined;
      };
      return { ...(await this.createHistoryAttempt(request, run.steps.openTextStream())), isRepairable };
    }

    const repair = rejection && findRepair(outcomes);
    if (!repair) return { knownError };
    const repairedRequest = createRepairedRequest(repair);
    const sizeError = outcomes.findError(repairedRequest);
    if (sizeError) return { knownError: sizeError };
    return this.createHistoryAttempt(repairedRequest, run.steps.openTextStream(), repair);
  }

  private async createHistoryAttempt(
    request: RequestContent,
    onText: Prompt['onText'],
    repair?: HarmlessRepair,
  ): Promise<ResponseAttempt> {
    const { run } = this;
    const history = hasAttachments(request.history)
      ? await (this.historyWithFiles ??= new HistoryWithFiles(run.history)).loadEntries(request.history)
      : request.history;
    const prompt = {
      instructions: joinInstructions(this.instructions, run.instructions),
      sharedInstructionsLength: run.instructions ? this.instructions?.length : undefined,
      history: applyShape(history, request.shape),
      tools: run.tools,
      onText,
    };
    const attempt = createAttempt(prompt, run.signal);
    return {
      ...attempt,
      recordError: (error) => this.outcomes.addError(request, error),
      sendRequest: async (model, permit) => ({
        message: await attempt.sendRequest(model, permit),
        model,
        request,
        prompt,
        repair,
      }),
    };
  }
}

const hasAttachments = createIncrementalReducer(false, (isFound, entry) => isFound || !!getEntryAttachments(entry));
