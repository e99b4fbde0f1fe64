import type { VNode } from 'preact';
import { truncateText } from '#libs/session';
import { formatDuration } from '../format.js';
import { describeItem, describeRunEntry } from '../model/descriptions.js';
import type { TimelineItem, MessageItem, Point } from '../model/timeline-items.js';
import { ROW_HEIGHT, type LaneOffsets } from './layout.js';

const CHAR_WIDTH = 6.3;
const MAX_LABEL_WIDTH = 290;
/** Shapes are clipped this far outside the viewport, since a browser draws a huge one slowly. */
const CLIP_MARGIN = 400;

/** The visible part of the timeline. */
export interface Viewport {
  lanes: LaneOffsets;
  width: number;
  end: Point;
  toScreen: (x: number) => number;
}

interface Props<Kind = TimelineItem> {
  item: Kind;
  viewport: Viewport;
}

export function ItemShape({
  item,
  viewport,
  isSelected,
  onSelect,
}: Props & { isSelected: boolean; onSelect: () => void }): VNode {
  const { title, tone } = describeItem(item);
  const statusText = item.kind === 'message' ? (describeRunEntry(item) ?? item.status) : undefined;
  return (
    <g class={`timeline-item ${item.kind}`} data-tone={tone} data-selected={isSelected || undefined} onClick={onSelect}>
      <title>{statusText ? `${title}\n${statusText}` : title}</title>
      {renderShape(item, viewport, title)}
    </g>
  );
}

function renderShape(item: TimelineItem, viewport: Viewport, title: string): VNode {
  const { lanes } = viewport;
  const x = viewport.toScreen(item.from.x);
  switch (item.kind) {
    case 'message':
      return <MessageShape item={item} viewport={viewport} title={title} />;
    case 'run':
      return <BarShape item={item} viewport={viewport} title={title} top={lanes.runs} />;
    case 'model':
      return <BarShape item={item} viewport={viewport} title={title} top={lanes.model} />;
    case 'tool':
    case 'approval':
      return <BarShape item={item} viewport={viewport} title={title} top={lanes.tools} />;
    case 'task':
      return <BarShape item={item} viewport={viewport} title={title} top={lanes.tasks} />;
    case 'delivery':
      return <BarShape item={item} viewport={viewport} title={title} top={lanes.deliveries} />;
    case 'boundary':
      return (
        <>
          <rect class="hit-area" x={x - 3} y={lanes.model} width="6" height={lanes.bottom - lanes.model} />
          <path d={`M${x} ${lanes.runs + ROW_HEIGHT - 2}V${lanes.bottom}`} />
        </>
      );
    default:
      return <path d={`M${x} ${lanes.runs + ROW_HEIGHT - 5}l6 6-6 6-6-6z`} />;
  }
}

function getClippedBounds({ from, to }: TimelineItem, { toScreen, end, width }: Viewport): [number, number] {
  return [Math.max(toScreen(from.x), -CLIP_MARGIN), Math.min(toScreen((to ?? end).x), width + CLIP_MARGIN)];
}

function truncateToWidth(text: string, availableWidth: number): string {
  const maxChars = Math.floor(availableWidth / CHAR_WIDTH);
  if (text.length <= maxChars) return text;
  return maxChars > 5 ? truncateText(text, maxChars - 1) : '';
}

function BarShape({ item, viewport, title, top }: Props & { title: string; top: number }): VNode {
  const [left, right] = getClippedBounds(item, viewport);
  const y = top + item.row * ROW_HEIGHT;
  const textLeft = Math.max(left, 0) + 7;
  const availableWidth = right - textLeft - 4;
  const fullLabel = `${title} · ${formatDuration((item.to ?? viewport.end).at - item.from.at)}`;
  return (
    <>
      <rect x={left} y={y + 1} width={Math.max(right - left, 4)} height={ROW_HEIGHT - 3} rx="5" />
      <text x={textLeft} y={y + 15.5}>
        {truncateToWidth(fullLabel, availableWidth) === fullLabel ? fullLabel : truncateToWidth(title, availableWidth)}
      </text>
    </>
  );
}

/** A dot where the message arrived (a square for an event), a line while it waited, and an arrow into the run that took it. */
function MessageShape({ item, viewport, title }: Props<MessageItem> & { title: string }): VNode {
  const [left, right] = getClippedBounds(item, viewport);
  const y = viewport.lanes.messages + item.row * ROW_HEIGHT + 18;
  const availableWidth = Math.min(viewport.toScreen(item.nextMessageX) - left - 18, MAX_LABEL_WIDTH);
  const label = truncateToWidth(title, availableWidth);
  const arrow = `V${viewport.lanes.runs}m-3.5-5 3.5 5 3.5-5`;
  const cross = 'm-3.5-3.5 7 7m0-7-7 7';
  const isDiscarded = item.to && !['handled', 'answered', 'recorded'].includes(item.status);
  // A message that was taken at once has its label beside the arrow, not across it.
  const textLeft = (item.taken && right - left < 40 ? right : left) + 8;
  return (
    <>
      <rect class="hit-area" x={left - 7} y={y - 17} width={label.length * CHAR_WIDTH + 16} height={ROW_HEIGHT} />
      <path
        class={item.received.scheduledAt ? 'scheduled' : undefined}
        d={`M${left} ${y}H${right}${item.taken ? arrow : isDiscarded ? cross : ''}`}
      />
      {item.received.kind ? (
        <rect class="event-mark" x={left - 4} y={y - 4} width="8" height="8" />
      ) : (
        <circle cx={left} cy={y} r="4.5" />
      )}
      <text x={textLeft} y={y - 5}>
        {label}
      </text>
    </>
  );
}
