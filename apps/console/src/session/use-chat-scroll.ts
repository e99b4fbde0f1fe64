import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useForceUpdate } from '../hooks.js';

const END_TOLERANCE_PX = 8;

interface ChatScroll {
  ref: RefObject<HTMLDivElement | null>;
  isFollowing: boolean;
  scrollToEnd: () => void;
  onScroll: () => void;
}

/**
 * Keeps an element scrolled to its end until the user scrolls back, and from then on keeps the same content in view.
 * `getFirstSeq` identifies the first rendered entry, and decreases when entries are prepended.
 */
export function useChatScroll(getFirstSeq: () => number): ChatScroll {
  const ref = useRef<HTMLDivElement>(null);
  const position = useRef({ isFollowing: true, top: 0, distanceToEnd: 0, offsetTop: 0, firstSeq: 0 }).current;
  const forceUpdate = useForceUpdate();

  function measurePosition(): void {
    if (!ref.current) return;
    const { scrollTop, scrollHeight, clientHeight } = ref.current;
    position.distanceToEnd = scrollHeight - scrollTop - clientHeight;
    if (position.distanceToEnd < END_TOLERANCE_PX) position.isFollowing = true;
    else if (scrollTop < position.top) position.isFollowing = false;
    position.top = scrollTop;
  }

  function restorePosition(): void {
    const element = ref.current!;
    const firstSeq = getFirstSeq();
    const { offsetTop } = element;
    if (position.isFollowing) element.scrollTop = element.scrollHeight;
    else if (firstSeq < position.firstSeq)
      element.scrollTop = element.scrollHeight - element.clientHeight - position.distanceToEnd;
    // The content above the element has grown or shrunk.
    else if (offsetTop !== position.offsetTop) element.scrollTop += offsetTop - position.offsetTop;
    Object.assign(position, { firstSeq, offsetTop });
    measurePosition();
  }

  // A scroll event arrives only with the next frame, which may follow this render.
  measurePosition();
  useLayoutEffect(restorePosition);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(restorePosition);
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);

  return {
    ref,
    isFollowing: position.isFollowing,
    scrollToEnd() {
      ref.current!.scrollTop = ref.current!.scrollHeight;
      forceUpdate();
    },
    onScroll: () => {
      const { isFollowing } = position;
      measurePosition();
      if (position.isFollowing !== isFollowing) forceUpdate();
    },
  };
}
