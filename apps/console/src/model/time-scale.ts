import type { SessionEvent } from '#libs/session';
import type { Point } from './timeline-items.js';

const MAX_GAP_PX = 240;
const MAX_IDLE_GAP_PX = 56;
const TICK_SPACING_PX = 130;

/** The minimum distance from the previous event, so that no shape is too thin to see or to click. */
const MIN_GAP_PX: Partial<Record<SessionEvent['type'], number>> = {
  'message.received': 14,
  'run.started': 14,
  'assistant.message': 22,
  'tool.returned': 14,
  'tool.finished': 14,
  'task.ended': 14,
  'schedule.saved': 14,
  'schedule.fired': 14,
  'schedule.deleted': 14,
  'delivery.completed': 14,
  'delivery.failed': 14,
};
const DEFAULT_MIN_GAP_PX = 2;

/**
 * Maps event timestamps to x coordinates. A gap grows with the square root of its duration, up to `MAX_GAP_PX`, so
 * that a 10 ms call and hours of inactivity fit in one view.
 */
export class TimeScale {
  readonly ticks: Point[] = [];
  #lastPoint?: Point;

  /** The point of the timestamp `at`, assuming no event before it. */
  getPoint(at: number, isBusy: boolean, minGap = 0): Point {
    if (!this.#lastPoint) return { at, x: 0 };
    const gap = Math.min(4 * Math.sqrt(Math.max(0, at - this.#lastPoint.at)), isBusy ? MAX_GAP_PX : MAX_IDLE_GAP_PX);
    return { at, x: this.#lastPoint.x + Math.max(gap, minGap) };
  }

  addEvent({ type, at }: SessionEvent, isBusy: boolean): Point {
    const point = (this.#lastPoint = this.getPoint(at, isBusy, MIN_GAP_PX[type] ?? DEFAULT_MIN_GAP_PX));
    if (point.x - (this.ticks.at(-1)?.x ?? -Infinity) >= TICK_SPACING_PX) this.ticks.push(point);
    return point;
  }
}
