import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Approval } from '#libs/session';
import { client, OPERATOR } from '../api-client.js';
import { formatDuration } from '../format.js';
import { useAction, useNow, type Action } from '../hooks.js';
import { ActionButton } from './action-button.js';
import { ErrorAlert } from './notices.js';

/** The server's limit. */
const MAX_REASON_CHARS = 2000;

interface Props {
  sessionKey: string;
  approval: Pick<Approval, 'seq' | 'callId' | 'name' | 'args' | 'expiresAt'>;
  /** Called once the decision is stored. */
  onDecided?: () => void;
  /** Replaces the card's own, for a caller that shows the error even after the card is removed. */
  action?: Action;
  /** Shown below the heading, such as a link to the session. */
  children?: ComponentChildren;
}

export function ApprovalCard({ sessionKey, approval, onDecided, action: callerAction, children }: Props): VNode {
  const ownAction = useAction();
  const action = callerAction ?? ownAction;
  const [reason, setReason] = useState('');
  const now = useNow(1000);

  async function sendDecision(decision: 'approve' | 'deny'): Promise<void> {
    await client.session(sessionKey)[decision](approval, { sender: OPERATOR, reason: reason.trim() || undefined });
    onDecided?.();
  }

  return (
    <article class="card approval" aria-label={`Approval of ${approval.name}`}>
      <h2>
        May the agent use <code>{approval.name}</code>?
      </h2>
      {children}
      <pre class="text code" role="group" aria-label="Arguments" tabIndex={0}>
        {JSON.stringify(approval.args, null, 2)}
      </pre>
      <input
        aria-label="Reason"
        placeholder="Reason (optional)"
        title="It is stored with the decision. The model is told the reason for a denial."
        dir="auto"
        maxLength={MAX_REASON_CHARS}
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
      />
      <div class="space-between">
        <small>Expires in {formatDuration(approval.expiresAt - now)}</small>
        <span class="actions">
          <ActionButton action={action} onAction={() => sendDecision('deny')}>
            Deny
          </ActionButton>
          <ActionButton class="primary" action={action} onAction={() => sendDecision('approve')}>
            Approve
          </ActionButton>
        </span>
      </div>
      <ErrorAlert error={ownAction.error} />
    </article>
  );
}
