import type { TimelineItem } from '../model/timeline-items.js';
import type { TimelineModel } from '../model/timeline-model.js';

export const ROW_HEIGHT = 24;
const AXIS_HEIGHT = 26;
const LANE_GAP = 8;

export const LANES = ['messages', 'runs', 'model', 'tools', 'tasks', 'deliveries'] as const;

/** The y coordinate of each lane's top, and of the bottom of the last. */
export type LaneOffsets = Record<(typeof LANES)[number] | 'bottom', number>;

/** The tasks and deliveries lanes have no height until they have an item. */
export function getLaneOffsets({ messageRows, toolRows, taskRows, deliveryRows }: TimelineModel): LaneOffsets {
  const messages = AXIS_HEIGHT;
  const runs = messages + (messageRows.rowCount || 1) * ROW_HEIGHT + LANE_GAP;
  const model = runs + ROW_HEIGHT + LANE_GAP;
  const tools = model + ROW_HEIGHT + LANE_GAP;
  const tasks = tools + (toolRows.rowCount || 1) * ROW_HEIGHT + LANE_GAP;
  const deliveries = tasks + (taskRows.rowCount && taskRows.rowCount * ROW_HEIGHT + LANE_GAP);
  const bottom = deliveries + (deliveryRows.rowCount && deliveryRows.rowCount * ROW_HEIGHT + LANE_GAP);
  return { messages, runs, model, tools, tasks, deliveries, bottom };
}

/**
 * The items that overlap the range from `left` to `right`. Thousands of waiting messages can cross it on a few rows,
 * so items that start before `left` and would draw the same line are deduplicated.
 */
export function getItemsInRange(items: TimelineItem[], left: number, right: number): TimelineItem[] {
  const itemsByLine = new Map<TimelineItem | string, TimelineItem>();
  for (const item of items) {
    if (item.from.x > right) break;
    const end = Math.min(item.to?.x ?? right, right);
    if (end >= left) itemsByLine.set(item.from.x < left ? `${item.kind} ${item.row} ${end}` : item, item);
  }
  return [...itemsByLine.values()];
}
