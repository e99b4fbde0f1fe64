import { waitAtMost } from '#libs/common';
import { logger } from '#libs/common/logger';
import { RunFailedError } from '../../runtime.js';
import { raceWithAbort } from '../../race-with-abort.js';
import { AppServerExitedError, type AppServer } from './app-server.js';
import type { JsonValue, ResponseItem, ReviewTarget, ThreadStartParams, Turn, UserInput } from './generated.js';
import { getImageUrls, type UserEntry } from './items.js';
import type { ThreadMessage } from './protocol.js';
import { classifyTurnError } from './turn-errors.js';

/** How long `discardThread` waits for the app-server. */
const INTERRUPT_GRACE_MS = 1000;

const toUserInput = (entries: readonly UserEntry[]): UserInput[] =>
  entries.flatMap((entry): UserInput[] => [
    { type: 'text', text: entry.text, text_elements: [] },
    ...getImageUrls(entry).map((url) => ({ type: 'image' as const, url })),
  ]);

export type TurnMessages = AsyncGenerator<ThreadMessage, void>;

/** A thread that is loaded in an app-server. It is only a cache, and is discarded whenever its state is uncertain. */
export class Thread {
  private turnId?: string;
  private discardPromise?: Promise<unknown>;

  private constructor(
    readonly server: AppServer,
    readonly settings: ThreadStartParams,
    private readonly id: string,
    readonly path: string,
    readonly model: string,
  ) {}

  static async startThread(server: AppServer, settings: ThreadStartParams): Promise<Thread> {
    const { thread, model } = await server.callMethod('thread/start', settings);
    return new Thread(server, settings, thread.id, thread.path, model);
  }

  async injectItems(items: ResponseItem[]): Promise<void> {
    if (items.length === 0) return;
    await this.server.callMethod('thread/inject_items', { threadId: this.id, items: items as JsonValue[] });
  }

  /** If `entries` is empty, the model continues from the current history. */
  startTurn(entries: readonly UserEntry[], signal: AbortSignal): TurnMessages {
    const { environments } = this.settings;
    return this.streamTurn(
      () => this.server.callMethod('turn/start', { threadId: this.id, input: toUserInput(entries), environments }),
      signal,
    );
  }

  startReview(target: ReviewTarget, signal: AbortSignal): TurnMessages {
    return this.streamTurn(async () => {
      // A review's `turn/started` names the reviewer's turn, not the thread's.
      this.turnId = (await this.server.callMethod('review/start', { threadId: this.id, target })).turn.id;
    }, signal);
  }

  startCompaction(signal: AbortSignal): TurnMessages {
    return this.streamTurn(() => this.server.callMethod('thread/compact/start', { threadId: this.id }), signal);
  }

  /** Resolves once Codex has queued `entries`. Codex acknowledges them with a user message whose `clientId` is `id`. */
  async steerTurn(id: string, entries: readonly UserEntry[]): Promise<void> {
    const params = {
      threadId: this.id,
      expectedTurnId: this.turnId ?? '',
      clientUserMessageId: id,
      input: toUserInput(entries),
    };
    await this.server.callMethod('turn/steer', params);
  }

  /** Interrupts the turn and deletes the thread. Never rejects, and waits at most `INTERRUPT_GRACE_MS`. */
  discardThread(): Promise<unknown> {
    return (this.discardPromise ??= waitAtMost(INTERRUPT_GRACE_MS, this.interruptAndDelete()));
  }

  private async interruptAndDelete(): Promise<void> {
    const { server, id: threadId, turnId } = this;
    // The turn may have ended meanwhile. Deleting stops one that is still starting.
    if (turnId) await server.callMethod('turn/interrupt', { threadId, turnId }).catch(() => {});
    await server.callMethod('thread/delete', { threadId }).catch((error: unknown) => {
      if (!(error instanceof AppServerExitedError)) logger.warn({ err: error }, 'Could not free a Codex thread');
    });
  }

  /** The messages of the turn that `start` begins. It throws if the turn does not complete. */
  private async *streamTurn(start: () => Promise<unknown>, signal: AbortSignal): TurnMessages {
    const messages = this.server.subscribeToThread(this.id, signal);
    try {
      await raceWithAbort(start(), signal);
      for await (const [message] of messages) {
        if (message.method === 'turn/started') this.turnId ??= message.params.turn.id;
        if (message.method === 'turn/completed') return this.endTurn(message.params.turn);
        // Injected items are announced too, outside any turn.
        if (this.turnId) yield message;
      }
    } finally {
      await messages.return!();
    }
  }

  private endTurn({ status, error }: Turn): void {
    this.turnId = undefined;
    if (status !== 'completed')
      throw error ? classifyTurnError(error) : new RunFailedError(`Codex's turn was ${status}.`);
  }
}
