import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** It takes the focus when its page opens, so that Tab continues in the page and not in the navigation. */
export function PageHeading({ children: title }: { children: string }): VNode {
  const ref = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => ref.current!.focus(), []);
  return (
    <h1 ref={ref} tabIndex={-1} dir="auto" title={title}>
      {title}
    </h1>
  );
}
