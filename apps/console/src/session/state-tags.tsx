import type { VNode } from 'preact';
import { getSessionApprovals, summarizeUndelivered, type SessionState } from '#libs/session';
import { Tag } from '../ui/notices.js';

/** A session is `idle` only if no other tag applies. */
export function StateTags({ state }: { state: SessionState }): VNode {
  const { run, paused, waiting, failures } = state;
  const runStatus = run?.abortReason ? 'stopping' : run?.delay?.until ? 'delayed' : 'running';
  const tags = [
    getSessionApprovals(state).length > 0 ? <Tag tone="pending">needs approval</Tag> : run && <Tag tone={runStatus} />,
    paused ? <Tag tone="paused" /> : !run && waiting.length > 0 && <Tag tone="queued" />,
    failures && <Tag tone="failed" />,
    summarizeUndelivered(state) && <Tag tone="failed">undelivered</Tag>,
  ];
  return (
    <span class="actions" role="status">
      {tags.some(Boolean) ? tags : <Tag tone="idle" />}
    </span>
  );
}
