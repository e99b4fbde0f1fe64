import { useEffect, useMemo, useState } from 'preact/hooks';
import { getItemId, type TimelineItem } from '../model/timeline-items.js';
import type { TimelineModel } from '../model/timeline-model.js';

/** The selected item, which the timeline, the chat and the details share. */
export interface Selection {
  selectedItem: TimelineItem | undefined;
  onSelect: (item: TimelineItem | undefined) => void;
}

/** The selection outlasts a rebuild of `timeline`. Escape clears it. */
export function useSelection(timeline: TimelineModel): Selection {
  const [selectedId, setSelectedId] = useState<string>();
  useEffect(() => {
    const listener = ({ key }: KeyboardEvent): void => {
      if (key === 'Escape') setSelectedId(undefined);
    };
    document.addEventListener('keydown', listener);
    return () => document.removeEventListener('keydown', listener);
  }, []);
  return {
    selectedItem: useMemo(() => timeline.items.find((item) => getItemId(item) === selectedId), [timeline, selectedId]),
    onSelect: (item) => setSelectedId(item && getItemId(item)),
  };
}
