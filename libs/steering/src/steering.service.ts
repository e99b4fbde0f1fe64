import { Injectable } from '@nestjs/common';
import type { SteeringOffers } from '#libs/agent';
import { Config, getQueueDefaults } from '#libs/config';
import { EventStore } from '#libs/event-store';
import type { AppendRunStep } from './append-run-step.js';
import { SteeringDebouncer } from './steering-debouncer.js';

/** The consumer of each run's steering mailbox: the session's waiting `steer` messages that the run may take. */
@Injectable()
export class SteeringService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly config: Config,
  ) {}

  /**
   * Ends the turn and drains the mailbox into the history, or ends the run if nothing is left to answer.
   * It is one conditional append, so a concurrent message is either drained or finds the session idle.
   * Resolves to whether the run continues.
   */
  async completeTurn(appendStep: AppendRunStep): Promise<boolean> {
    const events = await appendStep({ type: 'completeTurn', maxTurns: this.config.limits.turns });
    return events.at(-1)!.type !== 'run.ended';
  }

  /** Ends the turn of a runtime that is steered through offers. */
  async endTurn(appendStep: AppendRunStep): Promise<void> {
    await appendStep({ type: 'endTurn', maxTurns: this.config.limits.turns });
  }

  createOffers(key: string, appendStep: AppendRunStep): SteeringOffers {
    return {
      subscribeToOffers: (onOffer) => {
        const channel = this.eventStore.getSession(key).state.run?.route?.channel;
        const { debounceMs } = getQueueDefaults(this.config, channel);
        return new SteeringDebouncer(this.eventStore, key, appendStep, debounceMs, onOffer);
      },
      closeOffer: async ({ messageIds }, isAccepted) => {
        await appendStep({ type: 'closeOffer', messageIds, taken: isAccepted });
      },
    };
  }
}
