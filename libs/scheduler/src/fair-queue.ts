// The input of the Lua include `fairQueue`.

export interface FairQueueEntry {
  id: string;
  tenant: string;
  /** A non-negative integer. Within a tenant, the lowest is served first. */
  priority: number;
  /** The entry's cost divided by its tenant's weight. */
  step: number;
}

export const FAIR_QUEUE_KEY_NAMES = ['ready', 'tags', 'clock', 'members', 'entries', 'dequeued'];
