import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { usePolling } from '../hooks.js';
import { ErrorAlert } from '../ui/notices.js';

const POLL_INTERVAL_MS = 1500;

interface Page {
  cursor?: string;
  isIndexing?: true;
}

export interface PagedList<Value extends Page> {
  /** Until a new filter's or cursor's page has loaded, it is the previous one. */
  page?: Value;
  /** Changes with the filter and cursor of `page`. As a list's `key`, it opens each page at its top. */
  pageId?: string;
  /** `page` is that of the current filter and cursor. */
  isCurrent: boolean;
  error?: Error;
  /** The cursors of the pages visited so far. The last is that of the current page. */
  cursors: string[];
  setCursors: (cursors: string[]) => void;
  /** Whether an item that `page` has lost has left the whole list. */
  isResolved: (id: string) => boolean;
  /** Loads the page again at once, after an action that has resolved the item `id`, if given. */
  refreshPage: (id?: string) => void;
}

/** Polls one page of a list. Another `filter` starts at the first page. */
export function usePagedList<Value extends Page>(
  filter: object,
  loadPage: (options: { cursor?: string; signal: AbortSignal }) => Promise<Value>,
): PagedList<Value> {
  const filterId = JSON.stringify(filter);
  const [position, setPosition] = useState({ filterId, cursors: [] as string[] });
  const [resolvedIds, setResolvedIds] = useState<(string | undefined)[]>([]);
  if (position.filterId !== filterId) setPosition({ filterId, cursors: [] });
  const cursors = position.filterId === filterId ? position.cursors : [];
  const cursor = cursors.at(-1);
  const pageId = `${filterId} ${cursor}`;
  const { value, error } = usePolling(
    async (signal) => ({ pageId, page: await loadPage({ cursor, signal }) }),
    POLL_INTERVAL_MS,
    [pageId, resolvedIds],
  );

  return {
    ...value,
    isCurrent: value?.pageId === pageId,
    error,
    cursors,
    setCursors: (newCursors) => setPosition({ filterId, cursors: newCursors }),
    isResolved: (id) => (!cursor && !value?.page.cursor) || resolvedIds.includes(id),
    refreshPage: (id) => setResolvedIds((ids) => [...ids.slice(-100), id]),
  };
}

export const IndexingNotice = ({ isIndexing }: Pick<Page, 'isIndexing'>): VNode | undefined =>
  isIndexing && <p class="note">Sessions of an earlier version are still being indexed, so some may be missing.</p>;

/** Messages go below a list, where they move no row, and above the page buttons, which they do not move either. */
export function ListFooter({ list, error, report }: { list: PagedList<Page>; error?: Error; report?: string }): VNode {
  const { page, isCurrent, cursors, setCursors } = list;
  const nextCursor = isCurrent ? page?.cursor : undefined;
  return (
    <div class="list-footer">
      <div role="status">
        <IndexingNotice isIndexing={page?.isIndexing} />
        {report && <p class="note">{report}</p>}
      </div>
      <ErrorAlert error={list.error ?? error} />
      {(page?.cursor || cursors.length > 0) && (
        <div class="space-between">
          <PageButton label="Newer" onClick={cursors.length > 0 ? () => setCursors(cursors.slice(0, -1)) : undefined} />
          <small>Page {cursors.length + 1}</small>
          <PageButton label="Older" onClick={nextCursor ? () => setCursors([...cursors, nextCursor]) : undefined} />
        </div>
      )}
    </div>
  );
}

/** It uses `aria-disabled`, because a disabled button loses the focus. */
const PageButton = ({ label, onClick }: { label: string; onClick?: () => void }): VNode => (
  <button aria-disabled={!onClick} data-unavailable={!onClick || undefined} onClick={onClick}>
    {label}
  </button>
);
