import type { VNode } from 'preact';
import type { SessionState } from '#libs/session';
import { formatCount } from '../format.js';
import { ConfirmDialog } from '../ui/confirm-dialog.js';

interface Props {
  state: SessionState;
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
}

/** Asks for confirmation before a command cancels the waiting messages. */
export const StopDialog = ({ state: { run, waiting }, ...callbacks }: Props): VNode => (
  <ConfirmDialog
    title="Stop this session?"
    confirmLabel={`Stop and cancel ${formatCount(waiting.length, 'message')}`}
    cancelLabel="Keep them"
    {...callbacks}
  >
    This {run && 'aborts the run and '}cancels {formatCount(waiting.length, 'waiting message')}. A cancelled message
    gets no answer, and cannot be retried.
  </ConfirmDialog>
);
