import { Injectable } from '@nestjs/common';
import { Config, getOutletNames } from '#libs/config';
import { EventStore, SessionQueryService } from '#libs/event-store';
import { CommandRejectedError, type Delivery } from '#libs/session';
import { RouteAccessService } from './routes/route-access.service.js';

const SCAN_PAGE_SIZE = 1000;

export interface DeliveryRetryReceipt {
  deliverySeq: number;
  /** It had already been retried, and nothing was stored. */
  duplicate?: true;
}

/** Returns given-up deliveries to their session's outbox. `tenant` is that of the calling key. */
@Injectable()
export class DeliveryRetryService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly routeAccess: RouteAccessService,
    private readonly config: Config,
  ) {}

  async retryDelivery(key: string, deliverySeq: number, tenant?: string): Promise<DeliveryRetryReceipt> {
    const { outbox } = await this.eventStore.getCurrentState(key);
    const deliveries = outbox?.failed.filter(({ seq }) => seq === deliverySeq) ?? [];
    if ((await this.retryDeliveries(key, deliveries, tenant)) > 0) return { deliverySeq };
    await this.assertWasRetried(key, deliverySeq);
    return { deliverySeq, duplicate: true };
  }

  /** Resolves to the number of `deliveries` that this call retried. */
  async retryDeliveries(key: string, deliveries: readonly Delivery[], tenant?: string): Promise<number> {
    if (deliveries.length === 0) return 0;
    // Such a delivery would stay pending for ever.
    const unconfigured = deliveries.find(({ via }) => !getOutletNames(this.config).includes(via));
    if (unconfigured)
      throw new CommandRejectedError('conflict', `The outlet "${unconfigured.via}" is no longer configured.`);
    await this.routeAccess.assertCanUseRoutes(key, tenant, () => [...deliveries]);
    const command = { type: 'retryDeliveries', deliverySeqs: deliveries.map(({ seq }) => seq) } as const;
    return (await this.eventStore.getSession(key).executeWithTimeout(command)).length;
  }

  /** The state keeps nothing of a completed delivery, so this reads the log. */
  private async assertWasRetried(key: string, deliverySeq: number): Promise<void> {
    let lastType: string | undefined;
    for (let afterSeq = deliverySeq - 1, hasMore = true; hasMore; afterSeq += SCAN_PAGE_SIZE) {
      const events = await this.queries.getEvents(key, afterSeq, SCAN_PAGE_SIZE);
      if (afterSeq < deliverySeq && events[0]?.type !== 'delivery.queued')
        throw new CommandRejectedError('not-found', `The session has no delivery with the seq ${deliverySeq}.`);
      for (const event of events) {
        const isOutcome = event.type === 'delivery.retried' || event.type === 'delivery.failed';
        if (isOutcome && event.deliverySeq === deliverySeq) lastType = event.type;
      }
      hasMore = events.length === SCAN_PAGE_SIZE;
    }
    if (lastType === 'delivery.retried') return;
    const cause = lastType ? "was dismissed, or is not among the session's last 100 failures" : 'was not given up';
    throw new CommandRejectedError('conflict', `Delivery ${deliverySeq} ${cause}, so it cannot be retried.`);
  }
}
