import { createContext, type ComponentChildren, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { useAction, type Action } from '../hooks.js';
import { ActionButton } from '../ui/action-button.js';
import { DisclosureHeading } from '../ui/disclosure-heading.js';
import { LongText } from '../ui/long-text.js';
import { ErrorAlert } from '../ui/notices.js';

const PAGE_SIZE = 20;
/** On a narrower screen, a list starts collapsed. */
const WIDE_SCREEN_QUERY = '(width >= 50rem)';

/** It belongs to the list, because an action often fails for the same reason that removes its entry. */
const ListAction = createContext<Action | undefined>(undefined);

interface ListProps {
  title: string;
  /** `li` elements with keys. */
  entries: VNode[];
  /** The default is the number of `entries`. */
  count?: number;
  /** Without it, an empty list renders nothing. */
  emptyState?: VNode;
}

/** A card of the side panel. */
export function EntryList({ title, entries, count = entries.length, emptyState }: ListProps): VNode | null {
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  const [isExpanded, setIsExpanded] = useState(() => matchMedia(WIDE_SCREEN_QUERY).matches);
  const action = useAction();
  if (entries.length === 0 && !emptyState && !action.error) return null;
  return (
    <section
      class="card entry-list"
      aria-label={title}
      data-empty={(entries.length === 0 && !action.error) || undefined}
    >
      <header>
        <DisclosureHeading title={title} isExpanded={isExpanded} onToggle={() => setIsExpanded(!isExpanded)} />
        <small>{count.toLocaleString()}</small>
      </header>
      <ErrorAlert error={action.error} />
      {isExpanded && (
        <ListAction.Provider value={action}>
          {entries.length === 0 ? emptyState : <ol>{entries.slice(0, visibleCount)}</ol>}
          {entries.length > visibleCount && (
            <button class="ghost show-more" onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>
              Show more
            </button>
          )}
        </ListAction.Provider>
      )}
    </section>
  );
}

interface EntryProps {
  title: ComponentChildren;
  tag: VNode;
  text?: string;
  detail: ComponentChildren;
  actionLabel?: string;
  onAction: () => Promise<unknown>;
  /** Further buttons. */
  children?: ComponentChildren;
}

export function ListEntry({ title, tag, text, detail, actionLabel, onAction, children }: EntryProps): VNode {
  const action = useContext(ListAction)!;
  return (
    <li>
      <div class="space-between">
        <b dir="auto">{title}</b>
        {tag}
      </div>
      {text && <LongText text={text} />}
      <div class="space-between">
        <small>{detail}</small>
        <span class="actions">
          {children}
          {actionLabel && (
            <ActionButton class="link" action={action} onAction={onAction}>
              {actionLabel}
            </ActionButton>
          )}
        </span>
      </div>
    </li>
  );
}
