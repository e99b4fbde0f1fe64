import { addUsage, type AssistantMessage } from '#libs/session';
import type { TurnSteps } from '../../run.js';

export type ModelUsage = Pick<AssistantMessage, 'usage' | 'model'>;

/** Sums one model's successive responses for a single event. It records separately whatever is not taken. */
export class UsageAccumulator implements Disposable {
  private pending: ModelUsage = {};

  constructor(private readonly steps: Pick<TurnSteps, 'recordUsage'>) {}

  addResponse({ usage, model }: ModelUsage): void {
    if (!usage) return;
    if (model !== this.pending.model) this.recordPendingUsage();
    this.pending = { usage: addUsage(this.pending.usage, usage), model };
  }

  takeUsage(): ModelUsage {
    const { pending } = this;
    this.pending = {};
    return pending;
  }

  [Symbol.dispose](): void {
    this.recordPendingUsage();
  }

  private recordPendingUsage(): void {
    const { usage, model } = this.takeUsage();
    if (usage) this.steps.recordUsage(usage, model);
  }
}
