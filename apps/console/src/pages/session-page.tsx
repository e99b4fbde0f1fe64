import type { VNode } from 'preact';
import { DEFAULT_AGENT, DEFAULT_TENANT, getParentKey, type SessionState } from '#libs/session';
import { formatUsage } from '../format.js';
import { getSessionLink } from '../routes.js';
import { SessionControls } from '../session/controls.js';
import { Conversation } from '../session/conversation.js';
import { OperatorForm } from '../session/operator-form.js';
import { StateTags } from '../session/state-tags.js';
import { useSessionLog } from '../session/use-session-log.js';
import { EmptyState, ErrorAlert } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';

/** The caller must use `sessionKey` as the element's `key`. */
export function SessionPage({ sessionKey }: { sessionKey: string }): VNode {
  const { log, error, isErased, loadEarlierEvents } = useSessionLog(sessionKey);
  const { state, isLoaded } = log;
  const emptyTitle = isErased ? 'This session was erased' : 'No session has this key';

  return (
    <main class="page session-page">
      <header class="toolbar">
        <a class="back-link" href={getSessionLink()} aria-label="All sessions">
          ←
        </a>
        <PageHeading>{sessionKey}</PageHeading>
        {isLoaded && state.seq > 0 && (
          <>
            <StateTags state={state} />
            <small class="session-summary">{describeSession(state)}</small>
            {state.parent && <a href={getSessionLink(getParentKey(sessionKey))}>Parent session</a>}
            <SessionControls log={log} />
          </>
        )}
      </header>
      <ErrorAlert error={error} />
      <Conversation
        key={log}
        log={log}
        loadEarlierEvents={loadEarlierEvents}
        composer={isLoaded && <OperatorForm log={log} />}
        placeholder={
          state.seq === 0 && <EmptyState title={emptyTitle}>A message to this key starts a new one.</EmptyState>
        }
      />
    </main>
  );
}

const describeSession = ({ agent = DEFAULT_AGENT, tenant = DEFAULT_TENANT, usage }: SessionState): string =>
  [
    agent !== DEFAULT_AGENT && `Agent: ${agent}`,
    tenant !== DEFAULT_TENANT && `Tenant: ${tenant}`,
    usage && `Tokens: ${formatUsage(usage.total)}`,
  ]
    .filter(Boolean)
    .join(' · ');
