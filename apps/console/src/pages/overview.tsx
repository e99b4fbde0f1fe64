import type { VNode } from 'preact';
import type { ListedSession, SessionCounts, Stats } from 'steerq/client';
import { ATTENTION_STATUSES, SESSION_STATUSES } from '#libs/session';
import { client } from '../api-client.js';
import { formatCount, formatDuration, formatSender } from '../format.js';
import { usePolling } from '../hooks.js';
import { getListLink } from '../routes.js';
import { LiveList } from '../triage/live-list.js';
import { IndexingNotice } from '../triage/paged-list.js';
import { StatCard } from '../triage/stat-card.js';
import { describeCause, PROBLEM_STATUSES, STATUS_TEXTS, type ProblemStatus } from '../triage/statuses.js';
import { EmptyState, ErrorAlert, Tag } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';

const POLL_INTERVAL_MS = 2000;
/** The causes are those of each status's latest sessions. */
const SAMPLE_SIZE = 100;
const MAX_CAUSES_PER_STATUS = 3;
const MAX_NAMES = 4;

/** One line of the list of causes. */
interface Cause {
  id: string;
  label: string;
  tone: string;
  text: string;
  detail: string;
  href: string;
}

interface Overview {
  counts: SessionCounts;
  causes: Cause[];
}

export function OverviewPage(): VNode {
  const { value: overview, error } = usePolling(loadOverview, POLL_INTERVAL_MS, []);
  const { counts, causes = [] } = overview ?? {};
  const isHealthy =
    counts &&
    !error &&
    causes.length === 0 &&
    !counts.isIndexing &&
    ATTENTION_STATUSES.every((status) => !counts[status]);

  return (
    <main class="page overview">
      <header class="toolbar">
        <PageHeading>Overview</PageHeading>
        <small>Sessions by status, live</small>
      </header>
      <div class="stat-cards">
        {SESSION_STATUSES.map((status) => (
          <StatCard
            key={status}
            {...STATUS_TEXTS[status]}
            tone={counts?.[status] ? STATUS_TEXTS[status].tone : undefined}
            value={counts?.[status].toLocaleString() ?? '–'}
            href={getListLink({ status })}
          />
        ))}
      </div>
      <LiveList label="Causes" class="causes" items={causes} getId={({ id }) => id}>
        {({ label, tone, text, detail, href }) => (
          <a class="card" href={href}>
            <Tag tone={tone}>{label}</Tag> <b title={text}>{text}</b> <small>{detail}</small>
          </a>
        )}
      </LiveList>
      {isHealthy && (
        <EmptyState title="Nothing needs attention">The counts and their causes appear here by themselves.</EmptyState>
      )}
      <IndexingNotice isIndexing={counts?.isIndexing} />
      <ErrorAlert error={error} />
    </main>
  );
}

async function loadOverview(signal: AbortSignal): Promise<Overview> {
  const [counts, stats] = await Promise.all([client.countSessions({ signal }), client.stats({ signal })]);
  const causes = await Promise.all(
    PROBLEM_STATUSES.filter((status) => counts[status] > 0).map(async (status) => {
      const { sessions, cursor } = await client.sessions({ status, limit: SAMPLE_SIZE, signal });
      return groupByCause(status, sessions, cursor !== undefined, stats.at);
    }),
  );
  return { counts, causes: [...findWorkerCauses(stats), ...causes.flat()] };
}

function findWorkerCauses({ workers, backlog }: Stats): Cause[] {
  if (workers.length > 0 && backlog.sessions === 0) return [];
  const text =
    workers.length > 0 ? 'Sessions are waiting for a worker.' : 'No worker is alive. Messages are kept, and wait.';
  const detail = `${formatCount(backlog.sessions, 'session')} · longest wait ${formatDuration(backlog.oldestMs)}`;
  return [
    {
      id: 'workers',
      label: 'Workers',
      tone: workers.length > 0 ? 'pending' : 'failed',
      text,
      detail,
      href: '#workers',
    },
  ];
}

/** Each agent has its own model, so delays are grouped by agent too. */
function groupByCause(status: ProblemStatus, sessions: ListedSession[], isSample: boolean, now: number): Cause[] {
  const getAgent = ({ agent }: ListedSession): string | undefined => (status === 'delayed' ? agent : undefined);
  const groups = Map.groupBy(sessions, (session) =>
    JSON.stringify([status, describeCause(session, status), getAgent(session)]),
  );
  return [...groups]
    .sort(([idA, a], [idB, b]) => b.length - a.length || idA.localeCompare(idB))
    .slice(0, MAX_CAUSES_PER_STATUS)
    .map(([id, group]) => {
      const agent = getAgent(group[0]!);
      const names = [...new Set(group.map(({ key, sender }) => (sender ? formatSender(sender) : key)))];
      const details = [
        isSample ? `${group.length} of the latest ${sessions.length} sessions` : formatCount(group.length, 'session'),
        agent && `agent ${agent}`,
        status === 'delayed' &&
          `longest wait ${formatDuration(now - Math.min(...group.map(({ delay }) => delay!.since)))}`,
        names.slice(0, MAX_NAMES).join(', ') + (names.length > MAX_NAMES ? ' and others' : ''),
      ];
      const { title: label, tone } = STATUS_TEXTS[status];
      const href = getListLink({ status, agent });
      return {
        id,
        label,
        tone,
        href,
        text: describeCause(group[0]!, status)!,
        detail: details.filter(Boolean).join(' · '),
      };
    });
}
