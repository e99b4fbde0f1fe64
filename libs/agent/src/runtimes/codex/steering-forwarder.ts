import { randomUUID } from 'node:crypto';
import type { SteeringOffer, Run } from '../../run.js';
import { loadAttachments, type UserEntry } from './items.js';
import type { Thread } from './thread.js';

interface Steer {
  offer: SteeringOffer;
  /** What was sent to Codex. */
  entries: UserEntry[];
}

/** Sends each steering offer of one Codex turn as a `turn/steer`. An offer is open until Codex acknowledges it. */
export class SteeringForwarder {
  /** Settles when every `turn/steer` so far has a response. They are sequential, so that a retry keeps their order. */
  pendingSends: Promise<unknown> = Promise.resolve();
  private readonly openSteers = new Map<string, Steer>();
  private subscription?: Disposable;
  private wasRejected = false;

  constructor(
    private readonly thread: Thread,
    private readonly run: Run,
  ) {}

  startForwarding(): void {
    this.subscription ??= this.run.offers.subscribeToOffers((offer) => {
      const id = randomUUID();
      const steer = { offer, entries: [] };
      this.openSteers.set(id, steer);
      // A step fails here only if the run has ended, which returns its offers to the mailbox.
      this.pendingSends = this.pendingSends.then(() => this.sendSteer(id, steer)).catch(() => {});
    });
  }

  stopForwarding(): void {
    this.subscription?.[Symbol.dispose]();
  }

  /** Records that Codex accepted the open offer `id`, if there is one, and returns its entries. */
  async acknowledgeSteer(id: string): Promise<UserEntry[] | undefined> {
    const entries = this.openSteers.get(id)?.entries;
    await this.closeSteer(id, true);
    return entries;
  }

  /** Returns the open offers to the mailbox. Resolves to whether there were any, which Codex may still have queued. */
  async returnOpenOffers(): Promise<boolean> {
    const unacknowledgedIds = [...this.openSteers.keys()];
    await Promise.all(unacknowledgedIds.map((id) => this.closeSteer(id, false)));
    return unacknowledgedIds.length > 0;
  }

  /** Nothing is sent after a rejection, because later messages would be ordered before the rejected ones. */
  private async sendSteer(id: string, steer: Steer): Promise<void> {
    steer.entries = (await loadAttachments(steer.offer.entries, this.run.history)).filter(
      (entry) => entry.role === 'user',
    );
    if (!this.openSteers.has(id)) return;
    this.wasRejected ||= await this.thread.steerTurn(id, steer.entries).then(
      () => false,
      () => true,
    );
    if (!this.wasRejected) return;
    this.stopForwarding();
    await this.closeSteer(id, false);
  }

  private async closeSteer(id: string, isAccepted: boolean): Promise<void> {
    const steer = this.openSteers.get(id);
    this.openSteers.delete(id);
    if (steer) await this.run.offers.closeOffer(steer.offer, isAccepted);
  }
}
