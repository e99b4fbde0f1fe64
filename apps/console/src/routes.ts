import { SESSION_STATUSES, type SessionStatus } from '#libs/session';

export const PAGE_TITLES = {
  overview: 'Overview',
  sessions: 'Sessions',
  approvals: 'Approvals',
  tenants: 'Tenants',
  workers: 'Workers',
  playground: 'Playground',
};
export type PageName = keyof typeof PAGE_TITLES;

export interface ListFilter {
  status?: SessionStatus;
  tenant?: string;
  agent?: string;
  search?: string;
}

export interface PageRoute {
  page: PageName;
  filter: ListFilter;
  /** The open session. */
  key?: string;
}

/** The demo model has nothing to triage. */
export const HOME_PAGE: PageName = 'demo' in document.body.dataset ? 'playground' : 'overview';

export function parseRoute(hash: string): PageRoute {
  const [, name = '', query] = /^#(\w+)\??(.*)/.exec(hash) ?? [];
  const page = Object.hasOwn(PAGE_TITLES, name) ? (name as PageName) : HOME_PAGE;
  const parameters = new URLSearchParams(query);
  const getParameter = (parameterName: string): string | undefined => parameters.get(parameterName) || undefined;
  const filter = {
    status: page === 'sessions' ? SESSION_STATUSES.find((status) => status === getParameter('status')) : undefined,
    tenant: getParameter('tenant'),
    agent: getParameter('agent'),
    search: getParameter('search'),
  };
  return { page, filter, key: page === 'sessions' ? getParameter('key') : undefined };
}

export function formatRouteLink({ page, filter, key }: PageRoute): string {
  const entries = Object.entries({ ...filter, key }).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return entries.length > 0 ? `#${page}?${new URLSearchParams(entries).toString()}` : `#${page}`;
}

/** Approvals have a page of their own, where they are decided. */
export const getListLink = ({ status, ...filter }: ListFilter): string =>
  formatRouteLink(
    status === 'approval' ? { page: 'approvals', filter } : { page: 'sessions', filter: { status, ...filter } },
  );

/** It keeps the filter of the list of sessions, if that is open. Without `key` it leads back to that list. */
export function getSessionLink(key?: string): string {
  const { page, filter } = parseRoute(location.hash);
  return formatRouteLink({ page: 'sessions', filter: page === 'sessions' ? filter : {}, key });
}

/** Adds no history entry, so that Back does not undo each typed character. */
export function updateFilter(change: ListFilter): void {
  const route = parseRoute(location.hash);
  history.replaceState(null, '', formatRouteLink({ ...route, filter: { ...route.filter, ...change } }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}
