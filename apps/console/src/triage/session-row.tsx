import type { VNode } from 'preact';
import type { FailureSelection, ListedSession, SessionStatus } from 'steerq/client';
import { getParentKey } from '#libs/session';
import { formatCount, formatDateTime, formatElapsedTime, formatSender, formatSize } from '../format.js';
import { getSessionLink } from '../routes.js';
import { ActionButton } from '../ui/action-button.js';
import { Tag } from '../ui/notices.js';
import { describeCause, PROBLEM_STATUSES } from './statuses.js';
import type { FailureActions } from './use-failure-actions.js';

interface Props {
  session: ListedSession;
  /** That of the list, whose cause and actions the row prefers. */
  status?: SessionStatus;
  isSelected: boolean;
  now: number;
  /** Absent beside an open session. */
  actions?: FailureActions;
}

/** Its height is fixed, so that a change in one row moves no other. */
export function SessionRow({ session, status, isSelected, now, actions }: Props): VNode {
  const { key, failed, undelivered } = session;
  const problem = [status, ...PROBLEM_STATUSES]
    .map((candidate) => PROBLEM_STATUSES.find((name) => name === candidate && describeCause(session, name)))
    .find(Boolean);
  const detail = problem ? describeCause(session, problem) : describeBackground(session);
  const canResolve = problem === 'failed' ? failed : problem === 'undelivered' && undelivered!.givenUpCount > 0;
  const selection = canResolve && ({ status: problem, session: key } as FailureSelection);

  return (
    <div class="session-row">
      <a href={getSessionLink(key)} aria-current={isSelected ? 'page' : undefined} title={key}>
        <b dir="auto">{key}</b>
        <span class="owner">{describeOwner(session)}</span>
        <span class="tags">
          <StatusTags {...session} />
        </span>
        <span class="detail" title={detail}>
          {detail}
        </span>
        <small class="time">{formatElapsedTime(now - session.lastActivityAt)}</small>
      </a>
      {actions && selection && (
        <span class="actions" role="group" aria-label={`Failures of ${key}`}>
          <ActionButton
            class="ghost"
            action={actions.action}
            onAction={() => actions.startAction('Dismiss', selection)}
          >
            Dismiss
          </ActionButton>
          <ActionButton action={actions.action} onAction={() => actions.startAction('Retry', selection)}>
            Retry
          </ActionButton>
        </span>
      )}
    </div>
  );
}

export const describeOwner = ({ sender, tenant, agent }: Pick<ListedSession, 'sender' | 'tenant' | 'agent'>): string =>
  [sender && formatSender(sender), tenant && `tenant ${tenant}`, agent && `agent ${agent}`].filter(Boolean).join(' · ');

const describeBackground = ({ key, isChild, hasChildren, nextScheduledAt, attachmentBytes }: ListedSession): string =>
  [
    isChild && `Task of ${getParentKey(key)}`,
    hasChildren && 'Has started tasks',
    nextScheduledAt && `Next due ${formatDateTime(nextScheduledAt)}`,
    attachmentBytes && `${formatSize(attachmentBytes)} of files`,
  ]
    .filter(Boolean)
    .join(' · ');

function StatusTags(session: ListedSession): VNode {
  const { state, failed, undelivered, delay, approvals, paused, waiting, tasks } = session;
  // A suspended run is not at work, and a session with a failure is not merely idle.
  const showsState = state === 'running' ? !delay && !approvals : !(failed ?? undelivered ?? paused);
  return (
    <>
      {showsState && (
        <span class="status" data-tone={state}>
          {state}
        </span>
      )}
      {failed && <Tag tone="failed">{failed.count > 1 ? `${failed.count} failed` : 'failed'}</Tag>}
      {Boolean(undelivered?.givenUpCount) && <Tag tone="failed">{undelivered!.givenUpCount} undelivered</Tag>}
      {Boolean(undelivered?.retryingCount) && <Tag tone="pending">retrying delivery</Tag>}
      {delay && <Tag tone="pending">delayed</Tag>}
      {approvals && <Tag tone="pending">needs approval</Tag>}
      {paused && <Tag tone="paused" />}
      {waiting > 0 && <Tag tone="queued">{waiting.toLocaleString()} waiting</Tag>}
      {tasks && <Tag tone="running">{formatCount(tasks, 'task')}</Tag>}
      {session.nextScheduledAt && <Tag tone="scheduled" />}
      {session.isChild && <Tag tone="child">child session</Tag>}
      {session.archived && <Tag tone="archived" />}
    </>
  );
}
