import { Injectable } from '@nestjs/common';
import {
  findFailedRuns,
  getRetryId,
  isRewound,
  type FailedMessage,
  type FailedRun,
  type FailureCode,
  type SessionEvent,
  type SessionState,
} from '#libs/session';
import { EventStore } from '../event-store.service.js';
import { SessionQueryService } from './session-query.service.js';

const EVENTS_PER_PAGE = 256;

/** Finds failed runs and their messages in a session's log. */
@Injectable()
export class FailureQueryService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
  ) {}

  /** The failed runs, latest first. A session without one costs no read of its log. */
  async *listFailedRuns(key: string): AsyncGenerator<FailedRun> {
    const { lastFailure } = await this.eventStore.getCurrentState(key);
    if (lastFailure) yield* findFailedRuns(this.readBackwards(key, lastFailure.seq));
  }

  /** The runs that failed at or after `since`, oldest first, with their messages that are neither replaced nor dismissed. */
  async listRetriableRuns(key: string, since = 0, code?: FailureCode): Promise<FailedRun[]> {
    const state = await this.eventStore.getCurrentState(key);
    if (!state.lastFailure || state.lastFailure.at < since) return [];

    const runs: FailedRun[] = [];
    const dismissedIds = new Set<string>();
    // A dismissal follows its failure, so a backward read reaches it first.
    const events = collectDismissedIds(this.readBackwards(key, state.seq, since), dismissedIds);
    for await (const run of findFailedRuns(events)) {
      if (code && run.code !== code) continue;
      const openRun = { ...run, messageIds: run.messageIds.filter((id) => !dismissedIds.has(id)) };
      const messages = await this.excludeReplaced(key, state, await this.getFailedMessages(key, openRun));
      if (messages.length > 0) runs.push({ ...run, messageIds: messages.map(({ messageId }) => messageId) });
    }
    return runs.toReversed();
  }

  /** The run with which the message failed, if it did. */
  async findFailedRun(key: string, messageId: string): Promise<FailedRun | undefined> {
    const events = await this.queries.getMessageCommits(key, messageId);
    for await (const run of findFailedRuns(events.toReversed())) if (run.messageIds.includes(messageId)) return run;
    return undefined;
  }

  /** Omits a rejected message, which has no `mode` and was never part of the run. */
  async getFailedMessages(key: string, { runId, messageIds }: FailedRun): Promise<FailedMessage[]> {
    const messages = await Promise.all(
      messageIds.map(async (id) => ({ ...(await this.queries.findReceivedEvent(key, id))!, failedRunId: runId })),
    );
    return messages.filter(({ mode }) => mode);
  }

  /** Omits those that a retry or a rewind has replaced. */
  async excludeReplaced(
    key: string,
    state: SessionState,
    messages: readonly FailedMessage[],
  ): Promise<FailedMessage[]> {
    const retryCommits = await Promise.all(
      messages.map((message) => this.queries.getMessageCommits(key, getRetryId(message))),
    );
    return messages.filter((message, index) => retryCommits[index]!.length === 0 && !isRewound(state, message));
  }

  private async *readBackwards(key: string, fromSeq: number, since = 0): AsyncGenerator<SessionEvent> {
    for (let endSeq = fromSeq; endSeq > 0; endSeq -= EVENTS_PER_PAGE) {
      const afterSeq = Math.max(0, endSeq - EVENTS_PER_PAGE);
      for (const event of (await this.queries.getEvents(key, afterSeq, endSeq - afterSeq)).toReversed()) {
        if (event.at < since) return;
        yield event;
      }
    }
  }
}

/** Yields `events` unchanged, and adds the ids of the messages that they dismiss to `dismissedIds`. */
async function* collectDismissedIds(
  events: AsyncIterable<SessionEvent>,
  dismissedIds: Set<string>,
): AsyncGenerator<SessionEvent> {
  for await (const event of events) {
    if (event.type === 'failures.dismissed') for (const id of event.messageIds) dismissedIds.add(id);
    yield event;
  }
}
