import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useForceUpdate } from '../hooks.js';
import { REACTION_TIME_MS } from '../ui/action-button.js';

/** A held list takes no further items beyond this. */
const MAX_HELD_ROWS = 100;

interface Props<Item> {
  label: string;
  class: string;
  items: Item[];
  getId: (item: Item) => string;
  /** Whether an item that `items` has lost is resolved. Otherwise it may only have moved to another page. */
  isResolved?: (item: Item) => boolean;
  children: (item: Item) => ComponentChildren;
}

/**
 * A list whose items change by themselves. While it has the pointer or the keyboard's focus it is held: each row keeps
 * its position, a resolved one leaves a gap, and new ones are appended. A touch has no hover, so the list also ignores
 * taps on a row that has just moved.
 */
export function LiveList<Item>(props: Props<Item>): VNode {
  const { label, items, getId, isResolved = () => true, children: renderItem } = props;
  const ref = useRef<HTMLUListElement>(null);
  const forceUpdate = useForceUpdate();
  const history = useRef({
    rows: new Map<string, Item>(),
    hasPointer: false,
    movedAt: new Map<string, number>(),
  }).current;

  const isHeld = history.hasPointer || Boolean(ref.current?.querySelector(':focus-visible'));
  const currentRows = new Map(items.map((item) => [getId(item), item]));
  const previousIds = [...history.rows.keys()];
  history.rows = isHeld
    ? new Map([...new Map([...history.rows, ...currentRows])].slice(0, Math.max(MAX_HELD_ROWS, items.length)))
    : currentRows;
  const ids = [...history.rows.keys()];
  const firstMovedIndex = previousIds.findIndex((id, index) => id !== ids[index]);
  if (firstMovedIndex >= 0) history.movedAt = new Map(ids.slice(firstMovedIndex).map((id) => [id, performance.now()]));

  // A browser takes the focus from an element that is moved in the DOM.
  const focusedElement = document.activeElement as HTMLElement | null;
  useLayoutEffect(() => {
    if (document.activeElement === document.body && ref.current!.contains(focusedElement))
      focusedElement!.focus({ preventScroll: true });
  });

  function setHasPointer(hasPointer: boolean): void {
    history.hasPointer = hasPointer;
    forceUpdate();
  }

  return (
    <ul
      ref={ref}
      class={`live-list ${props.class}`}
      aria-label={label}
      onPointerEnter={() => setHasPointer(true)}
      onPointerLeave={() => setHasPointer(false)}
    >
      {[...history.rows].map(([id, item]) => (
        <Row
          key={id}
          isGap={!currentRows.has(id) && isResolved(item)}
          hasJustMoved={() => performance.now() - (history.movedAt.get(id) ?? -Infinity) < REACTION_TIME_MS}
        >
          {renderItem(item)}
        </Row>
      ))}
    </ul>
  );
}

interface RowProps {
  isGap: boolean;
  hasJustMoved: () => boolean;
  children: ComponentChildren;
}

function Row({ isGap, hasJustMoved, children }: RowProps): VNode {
  const ref = useRef<HTMLLIElement>(null);
  return (
    <li
      ref={ref}
      data-gap={isGap || undefined}
      style={{ height: isGap ? `${ref.current?.getBoundingClientRect().height}px` : undefined }}
      onClickCapture={(event) => {
        const isTap = event instanceof PointerEvent && event.pointerType === 'touch';
        if (!isTap || !hasJustMoved()) return;
        event.preventDefault();
        event.stopPropagation();
      }}
    >
      {isGap ? <small>No longer in this list</small> : children}
    </li>
  );
}
