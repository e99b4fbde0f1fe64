import type { VNode } from 'preact';
import type { SessionCounts, Stats } from 'steerq/client';
import { formatAgainstLimit, formatCount, formatDuration } from '../format.js';
import { usePolling } from '../hooks.js';
import { client } from '../api-client.js';
import { getListLink } from '../routes.js';
import { StatCard } from '../triage/stat-card.js';
import { sumBy } from '../triage/sum-by.js';
import { Chart } from '../ui/chart.js';
import { EmptyState, ErrorAlert } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';

const POLL_INTERVAL_MS = 2000;

export function WorkersPage(): VNode {
  const { value: [stats, counts] = [], error } = usePolling(
    (signal) => Promise.all([client.stats({ signal }), client.countSessions({ signal })]),
    POLL_INTERVAL_MS,
    [],
  );
  return (
    <main class="page workers">
      <header class="toolbar">
        <PageHeading>Workers</PageHeading>
        {stats && (
          <small>
            All processes, over the last {Math.round((stats.points.length * stats.stepMs) / 60_000)} minutes. A bar is{' '}
            {stats.stepMs / 1000} seconds.
          </small>
        )}
      </header>
      {stats && counts && (
        <>
          <StatCards stats={stats} counts={counts} />
          <Charts {...stats} />
          <WorkerTable {...stats} />
        </>
      )}
      <ErrorAlert error={error} />
    </main>
  );
}

function StatCards({ stats: { workers, backlog }, counts }: { stats: Stats; counts: SessionCounts }): VNode {
  const runCount = sumBy(workers, ({ runs }) => runs);
  return (
    <div class="stat-cards">
      <StatCard title="Workers alive" value={workers.length.toLocaleString()} />
      <StatCard
        title="Active runs"
        value={formatAgainstLimit(
          runCount,
          sumBy(workers, ({ capacity }) => capacity),
        )}
        href={getListLink({ status: 'running' })}
      />
      <StatCard
        title="Waiting for a worker"
        value={formatCount(backlog.sessions, 'session')}
        hint={backlog.sessions > 0 ? `Longest wait ${formatDuration(backlog.oldestMs)}` : 'None is overdue'}
      />
      <StatCard
        title="Waiting for a model"
        value={formatCount(counts.delayed, 'run')}
        href={getListLink({ status: 'delayed' })}
      />
      <StatCard title="Failed" value={formatCount(counts.failed, 'session')} href={getListLink({ status: 'failed' })} />
      <StatCard
        title="Undelivered"
        value={formatCount(counts.undelivered, 'session')}
        hint={`${backlog.undelivered.toLocaleString()} with a pending delivery`}
        href={getListLink({ status: 'undelivered' })}
      />
    </div>
  );
}

function Charts({ points }: Stats): VNode {
  const getTotal = (field: 'answered' | 'failed' | 'waited' | 'waitMs'): number =>
    sumBy(points, (point) => point[field]);
  const getMean = (totalMs: number, waitCount: number): number => totalMs / (waitCount || 1);
  return (
    <div class="charts">
      <Chart
        title="Throughput"
        summary={`${getTotal('answered').toLocaleString()} answered`}
        points={points}
        series={[
          { name: 'accepted', tone: 'faint', getValue: ({ accepted }) => accepted },
          { name: 'answered', tone: 'steer', getValue: ({ answered }) => answered },
        ]}
      />
      <Chart
        title="Wait for a run"
        summary={`${formatDuration(getMean(getTotal('waitMs'), getTotal('waited')))} on average`}
        points={points}
        format={formatDuration}
        series={[
          { name: 'longest', tone: 'faint', getValue: ({ maxWaitMs }) => maxWaitMs },
          { name: 'mean', tone: 'followup', getValue: ({ waitMs, waited }) => getMean(waitMs, waited) },
        ]}
      />
      <Chart
        title="Failures"
        summary={<a href={getListLink({ status: 'failed' })}>{formatCount(getTotal('failed'), 'message')}</a>}
        points={points}
        series={[{ name: 'failed', tone: 'failed', getValue: ({ failed }) => failed }]}
      />
    </div>
  );
}

const WorkerTable = ({ workers, at }: Stats): VNode => (
  <section class="card">
    {workers.length === 0 ? (
      <EmptyState title="No worker is alive">
        Messages are kept, and wait. Start one with <code>steerq serve --role worker</code>.
      </EmptyState>
    ) : (
      <table>
        <thead>
          <tr>
            <th>Host</th>
            <th>Process</th>
            <th>Up for</th>
            <th>Runs</th>
          </tr>
        </thead>
        <tbody>
          {workers.map(({ id, host, pid, startedAt, runs, capacity }) => (
            <tr key={id}>
              <td>{host}</td>
              <td>{pid}</td>
              <td>{formatDuration(at - startedAt)}</td>
              <td>
                <progress value={runs} max={capacity} aria-label="Load" /> {formatAgainstLimit(runs, capacity)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    )}
  </section>
);
