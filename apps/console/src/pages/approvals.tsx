import type { VNode } from 'preact';
import type { ListedApproval } from 'steerq/client';
import { client } from '../api-client.js';
import { getSessionLink, type ListFilter } from '../routes.js';
import { FilterBar } from '../triage/filter-bar.js';
import { LiveList } from '../triage/live-list.js';
import { ListFooter, usePagedList } from '../triage/paged-list.js';
import { describeOwner } from '../triage/session-row.js';
import { ApprovalCard } from '../ui/approval-card.js';
import { EmptyState } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';

const SESSIONS_PER_PAGE = 20;

const getApprovalId = ({ seq, sessionKey }: ListedApproval): string => `${seq} ${sessionKey}`;

export function ApprovalsPage({ filter }: { filter: ListFilter }): VNode {
  const list = usePagedList(filter, (options) =>
    client.listApprovals({ ...filter, ...options, limit: SESSIONS_PER_PAGE }),
  );
  const approvals = list.page?.approvals ?? [];
  const isPartial = Object.values(filter).some(Boolean) || list.cursors.length > 0;

  return (
    <main class="list-page approvals-page">
      <header class="toolbar">
        <PageHeading>Approvals</PageHeading>
      </header>
      <FilterBar filter={filter} />
      <LiveList
        key={list.pageId}
        label="Approvals"
        class="approval-cards"
        items={approvals}
        getId={getApprovalId}
        isResolved={(approval) => list.isResolved(getApprovalId(approval))}
      >
        {(approval) => (
          <ApprovalCard
            sessionKey={approval.sessionKey}
            approval={approval}
            onDecided={() => list.refreshPage(getApprovalId(approval))}
          >
            <p class="origin">
              <a href={getSessionLink(approval.sessionKey)} dir="auto" title={approval.sessionKey}>
                {approval.sessionKey}
              </a>
              <small>
                {[describeOwner(approval), approval.taskId && `task ${approval.taskId}`].filter(Boolean).join(' · ')}
              </small>
            </p>
          </ApprovalCard>
        )}
      </LiveList>
      {list.page && approvals.length === 0 && (
        <EmptyState title={isPartial ? 'No waiting call matches' : 'No call waits for approval'}>
          A call appears here when its tool needs a person's decision.
        </EmptyState>
      )}
      <ListFooter list={list} />
    </main>
  );
}
