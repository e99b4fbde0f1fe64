import type { Update } from 'grammy/types';
import { waitAtMost } from '#libs/common';

/** While a batch cannot be stored, it is fetched again at this interval, because a later update may be a `/stop`. */
const REFETCH_INTERVAL_MS = 2000;

/** Runs until `signal` aborts. A request with a later `offset` acknowledges the updates before it. */
export async function pollUpdates(
  fetchUpdates: (offset?: number) => Promise<Update[]>,
  storeUpdate: (update: Update) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const writesByUpdateId = new Map<number, Promise<void>>();
  for (let offset: number | undefined; !signal.aborted;) {
    const updates = await fetchUpdates(offset);
    const writes = updates.map((update) =>
      writesByUpdateId.getOrInsertComputed(update.update_id, () => storeUpdate(update)),
    );
    if (!(await waitAtMost(REFETCH_INTERVAL_MS, Promise.all(writes)))) continue;
    writesByUpdateId.clear();
    offset = updates.length > 0 ? updates.at(-1)!.update_id + 1 : undefined;
  }
}
