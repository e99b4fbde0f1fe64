import { Injectable } from '@nestjs/common';
import { EventStore, type Commit, type SessionHandle } from '#libs/event-store';
import { CallTimer, DEFAULT_AGENT, type CompletedCall, type EventOf, type SessionEvent } from '#libs/session';

/** The start of this process's ownership of a run. */
export interface RunClaim {
  key: string;
  agentName: string;
  event: EventOf<'run.started' | 'run.resumed'>;
  /** The `traceparent` of the run's first message. */
  traceparent?: string;
}

/** Receives each event from the claim on, with the model or tool call that the event completes. */
export type RunObserver = (event: SessionEvent, call: CompletedCall | undefined, commit: Commit) => void;

/** Follows the runs that this process owns and times their calls, once for both metrics and traces. */
@Injectable()
export class RunTracker {
  private readonly observerFactories: ((claim: RunClaim) => RunObserver)[] = [];
  private readonly runs = new WeakMap<SessionHandle, { timer: CallTimer; observers: RunObserver[] }>();

  constructor(eventStore: EventStore) {
    eventStore.onCommit((session, commit) => this.applyCommit(session, commit));
  }

  observeRuns(createObserver: (claim: RunClaim) => RunObserver): void {
    this.observerFactories.push(createObserver);
  }

  private applyCommit(session: SessionHandle, commit: Commit): void {
    const { before, after, events } = commit;
    // A run that this worker lost to another has left its entry behind.
    if (!before.run?.owner) this.runs.delete(session);
    for (const event of events) {
      if (event.type === 'run.started' || event.type === 'run.resumed') {
        const traceparent = (after.run ?? before.run)?.trace;
        const claim = { key: session.key, agentName: after.agent ?? DEFAULT_AGENT, event, traceparent };
        const observers = this.observerFactories.map((createObserver) => createObserver(claim));
        this.runs.set(session, { timer: new CallTimer(), observers });
      }
      const run = this.runs.get(session);
      if (!run) continue;
      const call = run.timer.recordEvent(event);
      for (const observer of run.observers) observer(event, call, commit);
    }
    if (before.run && !after.run?.owner) this.runs.delete(session);
  }
}
