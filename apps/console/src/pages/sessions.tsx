import type { VNode } from 'preact';
import type { SessionStatus } from 'steerq/client';
import { SESSION_STATUSES } from '#libs/session';
import { client } from '../api-client.js';
import { useAction, useNow } from '../hooks.js';
import { getListLink, getSessionLink, parseRoute, updateFilter, type ListFilter } from '../routes.js';
import { FilterBar } from '../triage/filter-bar.js';
import { LiveList } from '../triage/live-list.js';
import { ListFooter, usePagedList } from '../triage/paged-list.js';
import { SessionRow } from '../triage/session-row.js';
import { STATUS_TEXTS } from '../triage/statuses.js';
import { useFailureActions, type FailureActions } from '../triage/use-failure-actions.js';
import { ActionButton } from '../ui/action-button.js';
import { EmptyState } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';
import { SessionPage } from './session-page.js';

interface Props {
  filter: ListFilter;
  selectedKey?: string;
}

export const SessionsPage = ({ filter, selectedKey }: Props): VNode => (
  <div class="sessions" data-open={selectedKey !== undefined || undefined}>
    <SessionList filter={filter} selectedKey={selectedKey} />
    {selectedKey !== undefined && <SessionPage key={selectedKey} sessionKey={selectedKey} />}
  </div>
);

/** It is the page, or a sidebar of the open session. One element serves as both, which keeps its scroll position. */
function SessionList({ filter, selectedKey }: Props): VNode {
  const isSidebar = selectedKey !== undefined;
  const list = usePagedList(filter, (options) => client.sessions({ ...filter, ...options }));
  const actions = useFailureActions(JSON.stringify(filter), ({ status, session }) =>
    list.refreshPage(status === filter.status ? session : undefined),
  );
  const openAction = useAction();
  const now = useNow(30_000);
  const sessions = list.page?.sessions ?? [];

  return (
    <div class="session-list list-page" role={isSidebar ? 'navigation' : 'main'} aria-label="Sessions">
      {!isSidebar && (
        <div class="toolbar">
          <PageHeading>{filter.status ? STATUS_TEXTS[filter.status].title : 'Sessions'}</PageHeading>
          <ListActions filter={filter} actions={actions} isDisabled={!list.isCurrent || sessions.length === 0} />
        </div>
      )}
      <FilterBar filter={filter} onSubmit={() => openAction.runAction(openFirstMatch)}>
        <StatusSelect status={filter.status} />
      </FilterBar>
      <LiveList
        key={list.pageId}
        label="Sessions"
        class="session-rows"
        items={sessions}
        getId={({ key }) => key}
        isResolved={({ key }) => list.isResolved(key)}
      >
        {(session) => (
          <SessionRow
            session={session}
            status={filter.status}
            isSelected={session.key === selectedKey}
            now={now}
            actions={isSidebar || !list.isCurrent ? undefined : actions}
          />
        )}
      </LiveList>
      {list.page && sessions.length === 0 && <EmptyList filter={filter} isLaterPage={list.cursors.length > 0} />}
      <ListFooter list={list} error={actions.action.error ?? openAction.error} report={actions.report} />
      {actions.dialog}
    </div>
  );
}

function ListActions(props: { filter: ListFilter; actions: FailureActions; isDisabled: boolean }): VNode | null {
  const { filter, actions, isDisabled } = props;
  const { status } = filter;
  if (status === 'approval')
    return (
      <a class="align-end" href={getListLink(filter)}>
        Decide them
      </a>
    );
  if (status !== 'failed' && status !== 'undelivered') return null;
  return (
    <span class="actions align-end">
      {(['Dismiss', 'Retry'] as const).map((verb) => (
        <ActionButton
          key={verb}
          class={verb === 'Retry' ? 'primary' : undefined}
          action={actions.action}
          disabled={isDisabled}
          onAction={() => actions.startAction(verb, { ...filter, status })}
        >
          {`${verb} all`}
        </ActionButton>
      ))}
    </span>
  );
}

const StatusSelect = ({ status }: { status?: SessionStatus }): VNode => (
  <select
    aria-label="Status"
    value={status ?? ''}
    onChange={({ currentTarget }) => updateFilter({ status: currentTarget.value as SessionStatus })}
  >
    <option value="">Any status</option>
    {SESSION_STATUSES.map((name) => (
      <option key={name} value={name}>
        {STATUS_TEXTS[name].title}
      </option>
    ))}
  </select>
);

function EmptyList({ filter, isLaterPage }: { filter: ListFilter; isLaterPage: boolean }): VNode {
  const { status, search, tenant, agent } = filter;
  if (isLaterPage) return <EmptyState title="No older session is left" />;
  if (search || tenant || agent)
    return (
      <EmptyState title="No session matches">
        The search covers keys, and each session's latest sender. A tenant needs its whole name.
      </EmptyState>
    );
  if (status) return <EmptyState title="No session has this status" />;
  return (
    <EmptyState title="No sessions yet">
      One starts with its first message. Try the <a href="#playground">playground</a>.
    </EmptyState>
  );
}

/** Makes its own request, because the displayed list may still be the result of an earlier search. */
async function openFirstMatch(): Promise<void> {
  const [firstMatch] = (await client.sessions({ ...parseRoute(location.hash).filter, limit: 1 })).sessions;
  if (firstMatch) location.hash = getSessionLink(firstMatch.key);
}
