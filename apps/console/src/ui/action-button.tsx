import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Action } from '../hooks.js';
import { observePosition } from './position-observer.js';

/** Longer than the interval of a double click, and than a person's reaction time. */
export const REACTION_TIME_MS = 500;

interface Props {
  /** From `useAction`. Buttons that share it exclude each other. The caller renders its `error`. */
  action: Action;
  onAction: () => Promise<unknown>;
  children: string;
  class?: string;
  title?: string;
  disabled?: boolean;
}

/**
 * A button for a request that changes something. It ignores clicks while `action` is pending, and for
 * `REACTION_TIME_MS` after it appears, moves, changes its label or completes. In a list, give each row its item's `key`.
 * It uses `aria-disabled`, because a disabled button loses the focus.
 */
export function ActionButton({ action, onAction, children: label, disabled, ...attributes }: Props): VNode {
  const ref = useRef<HTMLButtonElement>(null);
  const [isLocked, setIsLocked] = useState(true);
  const unlockTimer = useRef<number | undefined>(undefined);

  function lockButton(): void {
    setIsLocked(true);
    clearTimeout(unlockTimer.current);
    unlockTimer.current = setTimeout(() => setIsLocked(false), REACTION_TIME_MS);
  }
  useLayoutEffect(() => observePosition(ref.current!, lockButton), []);
  useLayoutEffect(lockButton, [label, action.isPending]);

  const isUnavailable = disabled || action.isPending;
  return (
    <button
      {...attributes}
      ref={ref}
      type="button"
      aria-disabled={isUnavailable || isLocked}
      data-unavailable={isUnavailable || undefined}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      onClick={({ detail: clickCount }) => {
        if (!isUnavailable && !isLocked && clickCount <= 1) action.runAction(onAction);
      }}
    >
      {label}
    </button>
  );
}
