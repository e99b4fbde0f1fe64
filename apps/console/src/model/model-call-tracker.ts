import type { SessionEvent } from '#libs/session';

/**
 * No event records a model call's start: one is in progress while the run has an owner, is not aborted and is between
 * turns. This infers that from any part of a log, where `evolve` needs all of it.
 */
export class ModelCallTracker {
  #hasOwner = true;
  #isAborted = false;
  #isBetweenTurns = false;

  /** Returns whether a model call is in progress after `event`. */
  applyEvent(event: SessionEvent): boolean {
    switch (event.type) {
      case 'run.started':
        this.#hasOwner = true;
        this.#isAborted = false;
        this.#isBetweenTurns = event.task?.name !== 'call';
        break;
      case 'run.resumed':
        this.#hasOwner = true;
        break;
      case 'run.released':
      case 'run.ended':
        this.#hasOwner = false;
        break;
      case 'run.aborting':
        this.#isAborted = true;
        break;
      case 'assistant.message':
      case 'turn.ended':
        this.#isBetweenTurns = event.type === 'turn.ended';
        break;
      default:
    }
    return this.#hasOwner && !this.#isAborted && this.#isBetweenTurns;
  }
}
