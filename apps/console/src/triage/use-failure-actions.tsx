import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { FailureReport, FailureSelection } from 'steerq/client';
import { client } from '../api-client.js';
import { formatCount } from '../format.js';
import { useAction, type Action } from '../hooks.js';
import { ConfirmDialog } from '../ui/confirm-dialog.js';

export type FailureVerb = 'Retry' | 'Dismiss';

const PAST_TENSES = { Retry: 'Retried', Dismiss: 'Dismissed' };
const CONSEQUENCES = {
  Retry: {
    failed: 'The agent answers each one, and its sender gets the reply.',
    undelivered: 'Each is sent to its chat or webhook again.',
  },
  Dismiss: {
    failed: 'They leave this list without an answer.',
    undelivered: 'They leave this list, and can never be sent again.',
  },
};

export interface FailureActions {
  action: Action;
  /** Asks first, except for the retry of one session. */
  startAction: (verb: FailureVerb, selection: FailureSelection) => Promise<void>;
  /** What the last action did. */
  report?: string;
  dialog?: VNode;
}

/** Retries and dismisses failures. A `report` lasts while `scopeId` stays the same. */
export function useFailureActions(scopeId: string, onCompleted: (selection: FailureSelection) => void): FailureActions {
  const action = useAction();
  const [report, setReport] = useState<{ scopeId: string; text: string }>();
  const [request, setRequest] = useState<{ verb: FailureVerb; selection: FailureSelection; preview: FailureReport }>();

  async function applyAction(verb: FailureVerb, selection: FailureSelection, preview: FailureReport): Promise<void> {
    const result = await postSelection(verb, { ...selection, until: preview.until });
    setReport({ scopeId, text: describeResult(verb, selection, result, preview.count) });
    onCompleted(selection);
  }

  async function startAction(verb: FailureVerb, selection: FailureSelection): Promise<void> {
    const preview = await postSelection(verb, { ...selection, dryRun: true });
    if (preview.count === 0) setReport({ scopeId, text: describeEmptySelection(selection) });
    else if (verb === 'Retry' && selection.session !== undefined) await applyAction(verb, selection, preview);
    else setRequest({ verb, selection, preview });
  }

  const dialog = request && (
    <ConfirmDialog
      title={`${request.verb} ${describeAmount(request.selection, request.preview)}?`}
      confirmLabel={`${request.verb} ${request.preview.count.toLocaleString()}`}
      cancelLabel="Cancel"
      onConfirm={() => applyAction(request.verb, request.selection, request.preview)}
      onClose={() => setRequest(undefined)}
    >
      {CONSEQUENCES[request.verb][request.selection.status]}
    </ConfirmDialog>
  );
  return { action, startAction, report: report?.scopeId === scopeId ? report.text : undefined, dialog };
}

const postSelection = (verb: FailureVerb, selection: FailureSelection): Promise<FailureReport> =>
  verb === 'Retry' ? client.retryFailures(selection) : client.dismissFailures(selection);

function describeAmount({ status, session }: FailureSelection, { count, sessionCount }: FailureReport): string {
  const amount =
    status === 'failed'
      ? formatCount(count, 'failed message')
      : `${count.toLocaleString()} given-up ${count === 1 ? 'delivery' : 'deliveries'}`;
  return `${amount} in ${session ?? formatCount(sessionCount, 'session')}`;
}

const describeEmptySelection = ({ status }: FailureSelection): string =>
  status === 'failed'
    ? 'No failed message is left.'
    : 'No delivery is given up. steerq is still retrying any that are listed.';

function describeResult(
  verb: FailureVerb,
  selection: FailureSelection,
  result: FailureReport,
  expectedCount: number,
): string {
  const { count, rejections } = result;
  const summary = count > 0 ? `${PAST_TENSES[verb]} ${describeAmount(selection, result)}. ` : '';
  if (rejections[0]) {
    const { sessionKey, error } = rejections[0];
    const others = rejections.length > 1 ? ` and ${formatCount(rejections.length - 1, 'other session')}` : '';
    return `${summary}Rejected in ${sessionKey}${others}: ${error}`;
  }
  // Another operator has acted, or this request was repeated after its response was lost.
  return count < expectedCount
    ? `${summary}${(expectedCount - count).toLocaleString()} had already been handled.`
    : summary;
}
