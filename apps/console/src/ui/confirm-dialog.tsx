import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../hooks.js';
import { ActionButton } from './action-button.js';
import { ErrorAlert } from './notices.js';

interface Props {
  title: string;
  confirmLabel: string;
  cancelLabel: string;
  onConfirm: () => Promise<unknown>;
  /** Called after `onConfirm` resolves, or when the user cancels. The caller then unmounts the dialog. */
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal dialog. Its cancel button gets the focus, which returns to the opener afterwards. */
export function ConfirmDialog({ title, confirmLabel, cancelLabel, onConfirm, onClose, children }: Props): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  const action = useAction();
  useLayoutEffect(() => ref.current!.showModal(), []);
  const closeDialog = (): void => ref.current?.close();

  return (
    <dialog ref={ref} class="card" aria-label={title} onClose={onClose} onKeyDown={(event) => event.stopPropagation()}>
      <h2>{title}</h2>
      <p>{children}</p>
      <ErrorAlert error={action.error} />
      <div class="actions">
        <button onClick={closeDialog}>{cancelLabel}</button>
        <ActionButton class="danger" action={action} onAction={() => onConfirm().then(closeDialog)}>
          {confirmLabel}
        </ActionButton>
      </div>
    </dialog>
  );
}
