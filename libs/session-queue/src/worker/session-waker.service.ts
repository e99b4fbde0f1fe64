import { Injectable } from '@nestjs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Config, createEventPolicy } from '#libs/config';
import { EventStore, type SessionHandle } from '#libs/event-store';
import { RunnerService, TranscriptionService } from '#libs/runner';
import { getNextRelay, getTranscriptionDueTime, type Command } from '#libs/session';
import { RelayService } from './relay.service.js';

/**
 * How many sessions a worker wakes at once for its timers, and for a sweep. A wake-up waits for the event loop, so a
 * burst starts runs only as fast as the worker serves them, and other sessions' steps do not queue behind thousands.
 */
export const MAX_CONCURRENT_WAKE_UPS = 8;

/** Does whatever is due in a session. A job or the sweeper only names the session. */
@Injectable()
export class SessionWaker {
  private readonly fireTimersCommand: Command;

  constructor(
    private readonly eventStore: EventStore,
    private readonly runner: RunnerService,
    private readonly relays: RelayService,
    private readonly transcriptions: TranscriptionService,
    config: Config,
  ) {
    this.fireTimersCommand = { type: 'fireTimers', policy: createEventPolicy(config) };
  }

  /** Never rejects: what fails stays due. */
  async wakeSession(key: string): Promise<SessionHandle> {
    const logError = (error: unknown): void => warnThrottled({ session: key, err: error }, 'Could not wake a session');
    // In one tick, so that a timer's message and the start of its run share one commit.
    const fired = this.eventStore.getSession(key).executeCommand(this.fireTimersCommand, { failsFast: true });
    const [session] = await Promise.all([this.runner.claimSession(key), fired.catch(logError)]);
    if (getNextRelay(session.state)) await this.relays.sendRelays(session).catch(logError);
    if (getTranscriptionDueTime(session.state) <= Date.now())
      await this.transcriptions.enqueueSession(session).catch(logError);
    return session;
  }
}
