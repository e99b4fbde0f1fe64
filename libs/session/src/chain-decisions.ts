import type { EventData } from './events.js';
import { evolve } from './evolve.js';
import type { SessionState } from './state.js';

/** The events of one decision for each item, each made on the state that the previous ones produce. */
export function chainDecisions<Item>(
  state: SessionState,
  now: number,
  items: readonly Item[],
  decideItem: (current: SessionState, item: Item) => EventData[],
): EventData[] {
  let current = state;
  return items.flatMap((item) => {
    const events = decideItem(current, item);
    for (const event of events) current = evolve(current, { ...event, seq: current.seq + 1, at: now });
    return events;
  });
}
