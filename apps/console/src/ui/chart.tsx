import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatTime } from '../format.js';

interface Props<Point> {
  title: string;
  /** The total or mean of the whole period. */
  summary: ComponentChildren;
  points: Point[];
  /** Drawn over each other, first to last. */
  series: { name: string; tone: string; getValue: (point: Point) => number }[];
  format?: (value: number) => string;
}

/** Bars over time. The legend gives the values under the pointer. */
export function Chart<Point extends { at: number }>({
  title,
  summary,
  points,
  series,
  format = String,
}: Props<Point>): VNode {
  const [hoveredIndex, setHoveredIndex] = useState<number>();
  const point = hoveredIndex === undefined ? undefined : points[hoveredIndex];
  const maxValue = Math.max(0, ...series.flatMap(({ getValue }) => points.map(getValue)));
  const createBarsPath = (getValue: (point: Point) => number): string =>
    points.map((barPoint, index) => `M${index + 0.1} 1v${-getValue(barPoint) / (maxValue || 1)}h.8V1z`).join('');

  return (
    <figure class="card chart" aria-label={title}>
      <figcaption>
        <h2>{title}</h2>
        <strong>{summary}</strong>
      </figcaption>
      <small>{maxValue > 0 ? format(maxValue) : 'None in this period'}</small>
      <svg
        viewBox={`0 0 ${points.length} 1`}
        preserveAspectRatio="none"
        aria-hidden="true"
        onPointerLeave={() => setHoveredIndex(undefined)}
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect();
          setHoveredIndex(Math.floor(((clientX - left) / width) * points.length));
        }}
      >
        {point && <rect x={hoveredIndex} width="1" height="1" />}
        {series.map(({ name, tone, getValue }) => (
          <path key={name} data-tone={tone} d={createBarsPath(getValue)} />
        ))}
      </svg>
      <div class="space-between">
        <small>{points[0] && formatTime(points[0].at)}</small>
        <small>{point ? formatTime(point.at) : 'now'}</small>
      </div>
      <div class="legend">
        {series.map(({ name, tone, getValue }) => (
          <span key={name} data-tone={tone}>
            {name} {point && <b>{format(getValue(point))}</b>}
          </span>
        ))}
      </div>
    </figure>
  );
}
