import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { MODES } from '#libs/session';
import { formatTime, formatCount } from '../format.js';
import { useNow } from '../hooks.js';
import type { Selection } from '../session/selection.js';
import type { FollowedLog } from '../session/use-session-log.js';
import { getItemId } from '../model/timeline-items.js';
import { DisclosureHeading } from '../ui/disclosure-heading.js';
import { LANES, getLaneOffsets, getItemsInRange, ROW_HEIGHT } from './layout.js';
import { ItemShape, type Viewport } from './shapes.js';
import { useScroller } from './use-scroller.js';

const ZOOM_LEVELS = [0.25, 0.5, 1, 2];
const NARROW_SCREEN_WIDTH = 700;
const MARGIN = 16;
const END_MARGIN = 70;
const LABEL_OVERSCAN = 340;
const REFRESH_INTERVAL_MS = 50;
/** Earlier events are loaded once the user scrolls this close to the first loaded one. */
const PRELOAD_DISTANCE_PX = 5000;
const STORAGE_KEY = 'steerq.timeline';
/** On a smaller screen, the timeline starts collapsed. */
const LARGE_SCREEN_QUERY = '(width >= 50rem) and (height >= 44rem)';

type Props = Selection & Pick<FollowedLog, 'log' | 'loadEarlierEvents'>;

export function Timeline(props: Props): VNode {
  const [isExpanded, setIsExpanded] = useState(
    () => (localStorage.getItem(STORAGE_KEY) ?? String(matchMedia(LARGE_SCREEN_QUERY).matches)) === 'true',
  );

  function toggleExpanded(): void {
    localStorage.setItem(STORAGE_KEY, String(!isExpanded));
    setIsExpanded(!isExpanded);
  }

  return (
    <section class="card timeline" aria-label="Timeline">
      <header>
        <DisclosureHeading title="Timeline" isExpanded={isExpanded} onToggle={toggleExpanded} />
        <small title="Long gaps are drawn shorter. Each bar says how long it took.">
          {props.log.isLoaded && formatCount(props.log.state.seq, 'event')}
        </small>
      </header>
      {isExpanded && <TimelineLanes {...props} />}
    </section>
  );
}

/** Renders only the items in the viewport, so the size of the DOM does not grow with the log. */
function TimelineLanes({ log, loadEarlierEvents, selectedItem, onSelect }: Props): VNode {
  const { timeline } = log;
  const [zoom, setZoom] = useState(innerWidth < NARROW_SCREEN_WIDTH ? 0.5 : 1);
  const { ref, left, width, isFollowing, scrollTo, onScroll } = useScroller();
  const end = timeline.getEndPoint(useNow(REFRESH_INTERVAL_MS, timeline.isBusy));
  const lanes = getLaneOffsets(timeline);
  const visibleLanes = LANES.filter((lane, index) => lanes[lane] < lanes[LANES[index + 1] ?? 'bottom']);
  const viewport: Viewport = { lanes, width, end, toScreen: (x) => x * zoom + MARGIN - left };
  const [from, to] = [(left - LABEL_OVERSCAN) / zoom, (left + width) / zoom];

  const zoomCenterRef = useRef(0);
  useLayoutEffect(() => {
    if (!isFollowing) scrollTo(zoomCenterRef.current * zoom - width / 2);
  }, [zoom]);
  useLayoutEffect(() => {
    const x = selectedItem && viewport.toScreen(selectedItem.from.x);
    if (x !== undefined && width > 0 && (x < 0 || x > width - END_MARGIN)) scrollTo(left + x - width / 3);
  }, [selectedItem && getItemId(selectedItem), width > 0]);

  const isNearStart = !isFollowing && left < PRELOAD_DISTANCE_PX;
  useEffect(() => {
    if (isNearStart) loadEarlierEvents();
  }, [isNearStart]);
  // Earlier events shift every coordinate, so the scroll position follows an item that both timelines have.
  const previousTimeline = useRef(timeline);
  useLayoutEffect(() => {
    const anchor = previousTimeline.current.items.findLast((item) => item.from.x <= to);
    const movedAnchor = anchor && timeline.items.find((item) => getItemId(item) === getItemId(anchor));
    if (movedAnchor && !isFollowing) scrollTo(left + (movedAnchor.from.x - anchor.from.x) * zoom);
    previousTimeline.current = timeline;
  }, [timeline]);

  function renderZoomButton(label: string, sign: string, step: number): VNode {
    const nextZoom = ZOOM_LEVELS[ZOOM_LEVELS.indexOf(zoom) + step];
    const onClick = (): void => {
      zoomCenterRef.current = (left + width / 2) / zoom;
      setZoom(nextZoom!);
    };
    return (
      <button class="ghost icon" aria-label={label} title={label} disabled={!nextZoom} onClick={onClick}>
        {sign}
      </button>
    );
  }

  function onKeyDown(event: KeyboardEvent): void {
    const { items } = timeline;
    const selectedIndex = selectedItem && items.indexOf(selectedItem);
    const firstVisibleIndex = items.findIndex((item) => viewport.toScreen(item.from.x) >= 0);
    const adjacentIndexes =
      selectedIndex === undefined ? [firstVisibleIndex, firstVisibleIndex] : [selectedIndex - 1, selectedIndex + 1];
    const index = { ArrowLeft: adjacentIndexes[0], ArrowRight: adjacentIndexes[1], Home: 0, End: items.length - 1 }[
      event.key
    ];
    if (index === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    onSelect(items[index] ?? selectedItem);
  }

  return (
    <>
      <div class="timeline-controls">
        <div class="legend">
          {MODES.map((mode) => (
            <span key={mode} data-tone={mode}>
              {mode}
            </span>
          ))}
          <span class="dashed">boundary</span>
        </div>
        {!isFollowing && (
          <button class="ghost" onClick={() => scrollTo(Infinity)}>
            Latest
          </button>
        )}
        {renderZoomButton('Zoom out', '−', -1)}
        {renderZoomButton('Zoom in', '+', 1)}
      </div>
      <div class="lanes">
        <svg class="lane-names" height={lanes.bottom} aria-hidden="true">
          {visibleLanes.map((lane) => (
            <text key={lane} y={lanes[lane] + 16}>
              {lane}
            </text>
          ))}
        </svg>
        <div
          class="scroller"
          ref={ref}
          tabIndex={0}
          role="group"
          aria-label="Timeline items. The arrow keys step through them."
          onScroll={onScroll}
          onKeyDown={onKeyDown}
        >
          <div style={{ width: `${Math.round(end.x * zoom) + MARGIN + END_MARGIN}px` }}>
            <svg width={width} height={lanes.bottom} aria-hidden="true">
              {visibleLanes.slice(1).map((lane) => (
                <path key={lane} class="grid-line" d={`M0 ${lanes[lane] - 4.5}H${width}`} />
              ))}
              {timeline.timeScale.ticks
                .filter(({ x }, index) => x >= from && x <= to && (index * zoom) % 1 === 0)
                .map(({ at, x }) => (
                  <g key={x} class="tick" transform={`translate(${viewport.toScreen(x)})`}>
                    <path class="grid-line" d={`M0 6V${ROW_HEIGHT - 4}`} />
                    <text x="5" y="16">
                      {formatTime(at)}
                    </text>
                  </g>
                ))}
              {getItemsInRange(timeline.items, from, to).map((item) => (
                <ItemShape
                  key={item}
                  item={item}
                  viewport={viewport}
                  isSelected={item === selectedItem}
                  onSelect={() => onSelect(item)}
                />
              ))}
              {log.isLoaded && log.state.seq === 0 && (
                <text x={MARGIN} y={lanes.messages + 16}>
                  A dot is a message arriving. Its arrow is a run taking it in.
                </text>
              )}
              {timeline.isBusy && (
                <path class="now-line" d={`M${viewport.toScreen(end.x)} ${ROW_HEIGHT}V${lanes.bottom}`} />
              )}
            </svg>
          </div>
        </div>
      </div>
    </>
  );
}
