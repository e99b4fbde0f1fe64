import type { ModelRequest } from '../support/index.ts';
import { REFUSED_TEXT, type SessionRecord } from './records.ts';

/** The provider in front of the mock agent: it can be down or rate-limited, and it rejects some histories. */
export class MockProvider {
  /** The status of every response, during an outage. */
  outageStatus?: number;
  concurrencyLimit = Infinity;

  /** Returns false if it has responded itself. */
  admitRequest(request: ModelRequest, record: SessionRecord | undefined, inFlightCount: number): boolean {
    const { messages } = request.body;
    if (this.outageStatus) request.sendError(this.outageStatus);
    else if (inFlightCount >= this.concurrencyLimit) request.sendError(429);
    else if (messages.some(({ content }) => content?.includes(REFUSED_TEXT)))
      request.sendError(400, {}, 'content_filter');
    // A health check, or what a repair has left of a history.
    else if (!record && !request.isSummaryRequest) request.sendReply('ready');
    // The wording is one that steerq cannot know.
    else if (record?.kind === 'strict' && !isAlternating(request)) request.sendError(400, {}, 'Scripted rejection');
    else return true;
    return false;
  }
}

/** As Mistral's template requires: a user message follows only an assistant message. */
const isAlternating = ({ body: { messages } }: ModelRequest): boolean =>
  messages.every(({ role }, index) => role !== 'user' || !['user', 'tool'].includes(messages[index - 1]?.role ?? ''));
