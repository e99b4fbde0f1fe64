import { Injectable } from '@nestjs/common';
import { Transcript, type HistoryEntry, type ThreadStore } from '#libs/session';
import { EventStoreRepository } from '../event-store.repository.js';
import type { SessionHandle } from '../session-handle.js';
import { ThreadRepository } from './thread.repository.js';

const HISTORY_PAGE_SIZE = 2000;

/** Reads what a run sends to its model. During an outage, every method waits for the connection. */
@Injectable()
export class HistoryService {
  constructor(
    private readonly repository: EventStoreRepository,
    private readonly threads: ThreadRepository,
  ) {}

  /** The history up to the cached state. Only the events that the cached transcript lacks are read. */
  async getHistory({ key, keys, cache }: SessionHandle): Promise<readonly HistoryEntry[]> {
    while (cache.transcript?.seq !== cache.state.seq || cache.transcript.rewinds !== cache.state.rewinds) {
      const { historyStartSeq, rewinds, seq } = cache.state;
      if (!cache.transcript || cache.transcript.seq < historyStartSeq)
        cache.transcript = new Transcript(historyStartSeq, rewinds);
      else if (cache.transcript.rewinds !== rewinds)
        cache.transcript = cache.transcript.createRewoundCopy(historyStartSeq, rewinds);

      const { transcript } = cache;
      const afterSeq = transcript.seq;
      const count = Math.min(seq - afterSeq, HISTORY_PAGE_SIZE);
      const events = await this.repository.readEvents(keys, afterSeq, count);
      if (events.length < count) {
        throw new Error(
          `Expected ${count} events after seq ${afterSeq} in session "${key}", but read ${events.length}.`,
        );
      }
      transcript.applyEvents(events);
    }
    return cache.transcript.entries;
  }

  getAttachment({ keys }: SessionHandle, id: string): Promise<Buffer | undefined> {
    return this.repository.readAttachment(keys, id);
  }

  /** The thread of the session's current history, writable while `owner` holds the run. */
  openThread(session: SessionHandle, owner: string): ThreadStore {
    const { keys, state } = session;
    const { historyStartSeq, rewinds, run } = state;
    const scope = { keys, owner, historyStartSeq, rewinds, runSeq: run?.startSeq ?? state.seq };
    return {
      readParts: (knownVersion) => this.threads.readParts(scope, knownVersion),
      writePart: (part, afterVersion) => this.threads.writePart(scope, part, session.state.seq, afterVersion),
    };
  }
}
