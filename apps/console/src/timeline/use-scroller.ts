import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const END_TOLERANCE_PX = 8;

interface Scroller {
  ref: RefObject<HTMLDivElement | null>;
  left: number;
  width: number;
  isFollowing: boolean;
  scrollTo: (x: number) => void;
  onScroll: () => void;
}

/** Tracks an element's horizontal scroll position, and keeps it at the end until the user scrolls back. */
export function useScroller(): Scroller {
  const ref = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  const [left, setLeft] = useState(0);
  const [width, setWidth] = useState(0);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry!.contentRect.width));
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    // A scroll that has not been reported yet was made by the user, and must not be undone.
    if (isFollowing.current && ref.current!.scrollLeft >= left - END_TOLERANCE_PX) scrollTo(Infinity);
  });

  function scrollTo(x: number): void {
    const element = ref.current!;
    element.scrollLeft = Math.min(x, element.scrollWidth);
    onScroll();
  }

  function onScroll(): void {
    // A scroll event may arrive after the unmount.
    if (!ref.current) return;
    const { scrollLeft, scrollWidth, clientWidth } = ref.current;
    if (scrollWidth - scrollLeft - clientWidth < END_TOLERANCE_PX) isFollowing.current = true;
    else if (scrollLeft < left) isFollowing.current = false;
    setLeft(scrollLeft);
  }

  return { ref, left, width, isFollowing: isFollowing.current, scrollTo, onScroll };
}
