interface Position {
  /** Relative to the viewport. */
  rect: DOMRect;
  /** The sum of the ancestors' scroll offsets. */
  scrollX: number;
  scrollY: number;
}

const observedElements = new Map<Element, { position: Position; onMove: () => void }>();
const mutationObserver = new MutationObserver(checkPositions);

/** Calls `onMove` when a DOM mutation displaces `element`. Scrolling is not a move. Returns a function that unsubscribes. */
export function observePosition(element: Element, onMove: () => void): () => void {
  if (observedElements.size === 0)
    mutationObserver.observe(document.body, { subtree: true, childList: true, characterData: true });
  observedElements.set(element, { position: measurePosition(element), onMove });
  return () => {
    observedElements.delete(element);
    if (observedElements.size === 0) mutationObserver.disconnect();
  };
}

function checkPositions(): void {
  for (const [element, entry] of observedElements) {
    const previous = entry.position;
    entry.position = measurePosition(element);
    if (hasMoved(previous, entry.position)) entry.onMove();
  }
}

function measurePosition(element: Element): Position {
  const position = { rect: element.getBoundingClientRect(), scrollX: 0, scrollY: 0 };
  for (let ancestor = element.parentElement; ancestor; ancestor = ancestor.parentElement) {
    position.scrollX += ancestor.scrollLeft;
    position.scrollY += ancestor.scrollTop;
  }
  return position;
}

/** A displacement of less than half the element's size leaves its centre under the pointer. */
function hasMoved(from: Position, to: Position): boolean {
  const deltaX = to.rect.x + to.scrollX - from.rect.x - from.scrollX;
  const deltaY = to.rect.y + to.scrollY - from.rect.y - from.scrollY;
  return Math.abs(deltaX) > to.rect.width / 2 || Math.abs(deltaY) > to.rect.height / 2;
}
