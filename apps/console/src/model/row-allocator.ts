import type { TimelineItem } from './timeline-items.js';

/** Assigns overlapping items to the rows of a lane. When all `maxRows` are occupied, it assigns them round-robin. */
export class RowAllocator {
  readonly #lastItemByRow: TimelineItem[] = [];
  #overflowCount = 0;

  constructor(
    private readonly maxRows: number,
    /** The least width that an item occupies, so that its label fits and a burst reads from top to bottom. */
    private readonly minItemWidth = 0,
  ) {}

  get rowCount(): number {
    return this.#lastItemByRow.length;
  }

  /** Sets `item.row`, and returns the previous item in that row. */
  assignRow(item: TimelineItem): TimelineItem | undefined {
    const freeRow = this.#lastItemByRow.findIndex(
      ({ from, to }) => to && Math.max(to.x, from.x + this.minItemWidth) <= item.from.x,
    );
    if (freeRow >= 0) item.row = freeRow;
    else
      item.row =
        this.#lastItemByRow.length < this.maxRows ? this.#lastItemByRow.length : this.#overflowCount++ % this.maxRows;
    const previousItem = this.#lastItemByRow[item.row];
    this.#lastItemByRow[item.row] = item;
    return previousItem;
  }
}
