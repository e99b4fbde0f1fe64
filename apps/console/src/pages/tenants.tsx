import type { VNode } from 'preact';
import type { TenantStats } from 'steerq/client';
import { client } from '../api-client.js';
import { formatAgainstLimit, formatCount } from '../format.js';
import { usePolling } from '../hooks.js';
import { getListLink } from '../routes.js';
import { LiveList } from '../triage/live-list.js';
import { sumBy } from '../triage/sum-by.js';
import { EmptyState, ErrorAlert, Tag } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';

const POLL_INTERVAL_MS = 3000;
const PERCENT_FORMAT = new Intl.NumberFormat(undefined, { style: 'percent' });

export function TenantsPage(): VNode {
  const { value: page, error } = usePolling((signal) => client.listTenants({ signal }), POLL_INTERVAL_MS, []);
  const tenants = page?.tenants ?? [];
  const totalRunningCount = sumBy(tenants, ({ runningCount }) => runningCount);

  return (
    <main class="list-page">
      <header class="toolbar">
        <PageHeading>Tenants</PageHeading>
        <small>When workers are full, tenants take turns in proportion to their weights. Days are those of UTC.</small>
      </header>
      <LiveList label="Tenants" class="tenant-rows" items={tenants} getId={({ name }) => name}>
        {(tenant) => <TenantRow tenant={tenant} totalRunningCount={totalRunningCount} />}
      </LiveList>
      {page && tenants.length === 0 && <EmptyState title="No tenant has had a run this month" />}
      {page?.isPartial && (
        <p class="note">
          There are too many tenants to show. <code>steerq usage</code> lists them all.
        </p>
      )}
      <ErrorAlert error={error} />
    </main>
  );
}

function TenantRow({ tenant, totalRunningCount }: { tenant: TenantStats; totalRunningCount: number }): VNode {
  const { name, weight, concurrency, tokensPerDay, runningCount, waitingCount, today, month } = tenant;
  const share = runningCount > 0 ? `${PERCENT_FORMAT.format(runningCount / totalRunningCount)} of all runs` : 'Idle';
  const isOverBudget = today.tokenCount >= (tokensPerDay ?? Infinity);
  const figures = [
    ['Running', formatAgainstLimit(runningCount, concurrency), share],
    ['Waiting for a turn', waitingCount.toLocaleString(), `Weight ${weight}`],
    ['Tokens today', formatAgainstLimit(today.tokenCount, tokensPerDay), formatCount(today.runCount, 'run')],
    ['Tokens this month', month.tokenCount.toLocaleString(), formatCount(month.runCount, 'run')],
  ];
  return (
    <div class="card tenant-row">
      <h2>
        <a href={getListLink({ tenant: name })} dir="auto">
          {name}
        </a>{' '}
        {isOverBudget && <Tag tone="failed">budget spent</Tag>}
      </h2>
      <dl>
        {figures.map(([title, value, hint]) => (
          <div key={title}>
            <dt>{title}</dt>
            <dd>
              <b>{value}</b> <small>{hint}</small>
            </dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
