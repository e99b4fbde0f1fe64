import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { truncateText } from '#libs/session';
import { formatCount } from '../format.js';

const COLLAPSED_CHARS = 1200;

/** Renders `text` verbatim. Text longer than `COLLAPSED_CHARS` starts collapsed. */
export function LongText({ text, code }: { text: string; code?: boolean }): VNode {
  const [isExpanded, setIsExpanded] = useState(false);
  return (
    <div class={code ? 'text code' : 'text'} dir="auto">
      {isExpanded ? text : truncateText(text, COLLAPSED_CHARS)}
      {text.length > COLLAPSED_CHARS && (
        <button class="link" onClick={() => setIsExpanded(!isExpanded)}>
          {isExpanded ? 'Show less' : `Show all ${formatCount(text.length, 'character')}`}
        </button>
      )}
    </div>
  );
}
