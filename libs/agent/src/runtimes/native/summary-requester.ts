import { truncateText } from '#libs/session';
import { isRequestError, type CallModel } from '../../models/model.js';
import type { RequestContent, RequestOutcomes } from '../../repairs/request-outcomes.js';
import type { UsageAccumulator } from './usage-accumulator.js';

/** Sends the requests of one summary. Those with a known outcome are skipped, so a summary continues after a delay. */
export class SummaryRequester {
  private chunkIndex = 0;

  constructor(
    private readonly callModel: CallModel,
    private readonly outcomes: RequestOutcomes,
    private readonly usage: UsageAccumulator,
  ) {}

  async requestSummary(instructions: string, text: string, maxChars: number): Promise<string> {
    const { outcomes } = this;
    const history = [{ role: 'user', text }] as const;
    // Any of the models may respond, so the outcome belongs to the chunk and to no profile.
    const request = { profileKey: `chunk:${this.chunkIndex}`, instructions, history };
    const knownError = outcomes.findError(request);
    if (knownError) throw knownError;
    const summary = outcomes.findAcceptance(request) ?? (await this.sendRequest(request, maxChars));
    this.chunkIndex++;
    return summary;
  }

  private async sendRequest(request: RequestContent, maxChars: number): Promise<string> {
    const { outcomes } = this;
    const { instructions, history } = request;
    try {
      const response = await this.callModel(() => ({ instructions, history, tools: [], onText: () => {} }));
      this.usage.addResponse(response);
      const summary = truncateText(response.text.trim(), maxChars);
      outcomes.addAcceptance(request, summary);
      return summary;
    } catch (error) {
      if (isRequestError(error)) outcomes.addError(request, error);
      throw error;
    }
  }
}
