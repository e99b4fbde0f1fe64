import type { VNode } from 'preact';
import { useEffect, useErrorBoundary } from 'preact/hooks';
import { useEventValue } from './hooks.js';
import { deleteStoredDrafts } from './model/draft.js';
import { ApprovalsPage } from './pages/approvals.js';
import { OverviewPage } from './pages/overview.js';
import { PlaygroundPage } from './pages/playground.js';
import { SessionsPage } from './pages/sessions.js';
import { TenantsPage } from './pages/tenants.js';
import { WorkersPage } from './pages/workers.js';
import { HOME_PAGE, PAGE_TITLES, parseRoute, type PageRoute } from './routes.js';
import { EmptyState } from './ui/notices.js';
import { ThemeButton } from './ui/theme-button.js';

export function App({ hasLogin }: { hasLogin: boolean }): VNode {
  const hash = useEventValue(window, 'hashchange', () => location.hash);
  const route = parseRoute(hash);
  useEffect(() => {
    document.title = `${route.key ?? PAGE_TITLES[route.page]} · steerq`;
  }, [hash]);

  return (
    <>
      <header class="app-header">
        <a class="brand" href={`#${HOME_PAGE}`}>
          <img src="console/icon.svg" alt="" width="26" height="26" />
          steerq
        </a>
        <nav aria-label="Pages">
          {Object.entries(PAGE_TITLES).map(([page, title]) => (
            <a key={page} href={`#${page}`} aria-current={page === route.page ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <nav class="tools" aria-label="Tools">
          <a href="admin/queues">Queues</a>
          <a href="docs">API</a>
        </nav>
        <ThemeButton />
        {hasLogin && (
          <form method="post" action="logout" onSubmit={deleteStoredDrafts}>
            <button class="ghost">Log out</button>
          </form>
        )}
      </header>
      <Page key={route.page} route={route} />
    </>
  );
}

function Page({ route }: { route: PageRoute }): VNode {
  const [error] = useErrorBoundary() as [Error | undefined, unknown];
  if (error) return <EmptyState title="This page could not be drawn">{error.message}</EmptyState>;
  return {
    overview: <OverviewPage />,
    sessions: <SessionsPage filter={route.filter} selectedKey={route.key} />,
    approvals: <ApprovalsPage filter={route.filter} />,
    tenants: <TenantsPage />,
    workers: <WorkersPage />,
    playground: <PlaygroundPage />,
  }[route.page];
}
