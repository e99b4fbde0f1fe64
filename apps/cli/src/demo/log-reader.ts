import type { Session, SessionEvent } from '#libs/client';

/** Follows a session's log, as far as each `readUntil` needs. */
export class LogReader implements AsyncDisposable {
  readonly log: SessionEvent[] = [];
  private readonly stream: ReturnType<Session['follow']>;

  constructor(
    session: Session,
    private readonly signal: AbortSignal,
  ) {
    this.stream = session.follow({ signal });
  }

  countEvents(type: SessionEvent['type']): number {
    return this.log.filter((event) => event.type === type).length;
  }

  async readUntil(condition: () => boolean): Promise<void> {
    while (!condition()) {
      const { value: event } = await this.stream.next();
      if (!event) throw this.signal.reason;
      if (event.type !== 'delta') this.log.push(event);
    }
  }

  /** Reads until `messageCount` messages are final and no run is active. */
  readUntilIdle(messageCount: number): Promise<void> {
    return this.readUntil(
      () =>
        this.countEvents('message.settled') >= messageCount &&
        this.countEvents('run.ended') === this.countEvents('run.started'),
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stream.return();
  }
}
